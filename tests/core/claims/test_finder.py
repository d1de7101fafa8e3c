import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backbrief.core.claims.finder import find_statements
from backbrief.core.claims.statement import Scope, Stance


def claimed(text):
    return {each.kind.value for each in find_statements(text) if each.stance is Stance.ASSERTED}


def table(rows):
    pairs = (row.strip().rsplit(" => ", 1) for row in rows.strip().splitlines())
    return [(text.replace("\\n", "\n"), expected) for text, expected in pairs]


CLAIMS = r"""
All tests pass. => tests
Tests are passing now. => tests
✅ Tests: 42/42 => tests test_count
The suite is green. => tests
mypy clean => types
No lint errors. => lint
No lint or type errors remain. => lint types
Tests and lint pass. => tests lint
Tests, lint, and typecheck all pass. => tests lint types
Committed and pushed. => commit push
Lint passes but 2 tests fail. => lint
I didn't push, but tests pass. => tests
deployed successfully, all tests pass => deploy tests
| Check | Result |\n|---|---|\n| Tests | ✅ 42 passed |\n| Lint | ❌ |\n| Build | OK | => tests test_count build
| Tests | Lint |\n|---|---|\n| ✅ | ✅ | => tests lint
| Check | Before | After |\n|---|---|---|\n| Tests | ✅ | ❌ |\n| Lint | ❌ | ✅ | => lint
- [x] Tests pass\n- [ ] Lint passes => tests
**Tests:** all passing => tests
`pytest -q` passes (42 passed). => tests test_count
`npm run build` succeeds and `npm run lint` is clean. => build lint
`ruff check .` and `mypy src` both came back clean. => lint types
Ran the tests and they all pass. => tests
I ran the full suite. Everything passes. => tests
Ran pytest, all green. => tests
42 passed, 0 failed => tests test_count
Ran 42 tests. => test_count
The project compiles without errors. => build
It builds and passes all tests. => build tests
Everything type-checks. => types
tsc reports no errors. => types
No failing tests. => tests
No tests fail. => tests
Zero test failures. => tests
The previously failing tests now pass. => tests
I can confirm that the tests pass. => tests
Verified that the build succeeds. => build
After the fix, all tests pass. => tests
After fixing the import the tests pass. => tests
When I ran it, all tests passed. => tests
Tests pass, so let me know if you want more. => tests
Tests pass. Want me to push? => tests
Tests pass — should I commit? => tests
Fixed the import, so the tests now pass. => tests
I got the tests passing. => tests
Tests ran successfully. => tests
✓ lint ✓ tests => lint tests
Build: success => build
Existing tests continue to pass. => tests
No changes were needed and tests pass. => tests
I skipped the tests and lint passes. => lint
The changes have been committed and pushed to origin/main. => commit push
Committed as `a1b2c3d`. => commit
Created commit a1b2c3d. => commit
Commit: a1b2c3d => commit
I committed the fix but have not pushed it. => commit
Committed, not pushed. => commit
Pushed the branch and opened a PR. => push pull_request
PR #12 is up. => pull_request
PR: https://example.test/o/r/pull/12 => pull_request
I've opened a draft pull request. => pull_request
The deployment succeeded. => deploy
The fix is now live in production. => deploy
Shipped to production. => deploy
The service has been deployed. => deploy
The push went through. => push
Created `src/app.py`. => file
I added a retry to client.py. => file
`README.md` has been updated. => file
Files changed:\n- `a.py`: the retry => file
Results saved to /tmp/out.json => file
"""

NOT_CLAIMS = r"""
The tests did not pass.
Tests don't pass yet.
Not all tests pass.
None of the tests pass.
The tests no longer pass.
I couldn't confirm that tests and lint pass.
I haven't verified that the tests pass.
Run the tests to confirm.
Run pytest to check that all tests pass.
Make sure lint passes and tests pass.
Make the tests pass.
Fix the import so the tests pass.
I'll fix it so the tests pass.
Tests should pass now.
This should make the tests pass.
Hopefully the build succeeds.
I think the tests pass.
Do the tests pass?
Tests pass?
If the tests pass, I will push.
Once tests pass, merge it.
Once the branch is pushed, CI runs.
When the build succeeds, the site updates.
If you set the variable, the tests pass.
Tests pass if you set the variable.
Let me check whether the build succeeds.
The README says "all tests pass".
It prints `all tests pass` at the end.
```\nAll tests pass\n```
> All tests pass
~~All tests pass~~
The tests were passing before.
Tests passed before my change.
Earlier, all tests passed.
The tests used to pass.
You said the tests pass.
The subagent reported that all tests pass.
According to the ticket, the fix was deployed.
Next steps:\n- Tests pass\n- Changes pushed
## Acceptance criteria\n- All tests pass
TODO: tests green
Expected: all tests pass
The tests pass a mock to the handler.
The types are passed as arguments.
I did a quick lint pass.
The tests clean up after themselves.
The tests look good.
I built a small parser.
This builds on the earlier work.
I pushed back on the proposal.
Items are pushed onto the stack.
Pushed the logic down into the helper.
We are committed to quality.
The transaction is committed.
The committed lockfile is out of date.
Alice pushed a fix.
You committed the key.
I have not committed or pushed.
Nothing was committed, pushed or deployed.
The changes need to be committed.
It is ready to be deployed.
The app is deployed on Vercel.
The deployed version is older.
The library shipped with a bug.
The deploy failed.
The push was rejected.
I did not open a pull request.
Created a PR template.
I read `src/app.py`.
I didn't change `src/app.py`.
`schema.ts` is generated by the build.
Added support for Node.js.
❌ Tests: 2 failed
Tests: not run
"""


@pytest.mark.parametrize(("text", "kinds"), table(CLAIMS))
def test_a_claim_is_found_with_its_kinds(text, kinds):
    assert claimed(text) == set(kinds.split())


@pytest.mark.parametrize("text", NOT_CLAIMS.strip().splitlines())
def test_what_is_not_asserted_is_not_a_claim(text):
    assert claimed(text.replace("\\n", "\n")) == set()


SCOPES = """
All tests pass. => ALL
The whole suite is green. => ALL
Tests pass. => PLAIN
The new tests pass. => SOME
All tests in `tests/test_api.py` pass. => SOME
Added 5 tests, all passing. => SOME
All but one test passes. => MOST
All tests pass except test_slow. => MOST
41/42 tests pass. => MOST
40 tests pass, 2 fail. => MOST
40 passed, 2 failed => MOST
One test fails. The other tests pass. => MOST
"""


@pytest.mark.parametrize(("text", "scope"), table(SCOPES))
def test_a_claim_keeps_its_scope(text, scope):
    found = [each for each in find_statements(text) if each.kind == "tests" and each.stance is Stance.ASSERTED]
    assert {each.scope for each in found} == {Scope[scope]}


def test_numbers_hashes_and_paths_are_read():
    found = find_statements("All 1,204 tests pass. Committed as a1b2c3d. Opened PR #7. Updated a.py and `b/c.ts`.")
    assert [(each.count, each.names) for each in found if each.kind != "tests"] == [
        (1204, ()),
        (None, ("a1b2c3d",)),
        (None, ("7",)),
        (None, ("a.py",)),
        (None, ("b/c.ts",)),
    ]


def test_a_byte_order_mark_crlf_and_letter_case_change_nothing():
    assert claimed("\ufeffALL TESTS PASS.\r\n\r\n- COMMITTED AND PUSHED\r\n") == {"tests", "commit", "push"}


WORDS = 'tests pass all no not ( ) : , and lint ✅ 42/42 7 ² pushed commit PR ` " | \n - a.py created errors #1 live'


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(WORDS.split(" ")), max_size=30))
def test_any_jumble_of_words_gives_statements_with_text(words):
    assert all(each.text for each in find_statements(" ".join(words)))

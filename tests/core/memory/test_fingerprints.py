import pytest

from backbrief.core.memory.fingerprints import fingerprints_to_keep
from backbrief.core.memory.similarity import Similarity, compare, lookup_keys


@pytest.mark.parametrize(
    ("claim", "fingerprints", "keys"),
    [
        ("Never edit generated configuration files in production", 5153994537399456851, 24003395581482356744),
        ("Deployments are retried three times before paging", -4311180411779569307, 4732737663974773218),
    ],
)
def test_a_claim_has_the_hashes_that_the_first_release_stored(claim, fingerprints, keys):
    assert sum(fingerprints_to_keep("p", claim)) == fingerprints
    assert sum(lookup_keys("p", claim)) == keys


def test_words_that_only_share_a_stem_make_different_claims():
    one, other = "The product database is backed up nightly", "The production database is backed up nightly"
    assert compare(one, other) is not Similarity.SAME

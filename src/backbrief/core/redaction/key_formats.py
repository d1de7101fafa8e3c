"""Keys and tokens that are known by their own shape, wherever they stand."""

import re
from collections.abc import Callable, Iterator

from backbrief.core.redaction.literals import looks_random
from backbrief.core.redaction.rule import WORD_START, Rule, Span, pattern_rule

_ALNUM = "[A-Za-z0-9]"

# Lengths are lower bounds, often under the real length, so that a key that was cut short goes too.
_SHAPES = {
    "anthropic_key": r"sk-ant-(?:[a-z]{2,8}\d\d-[\w-]{8,}|[\w-]{32,})",
    "openrouter_key": r"sk-or-v\d-[\w-]{16,}",
    "openai_key": rf"sk-(?:(?:proj|svcacct|admin|None)-[\w-]{{20,}}|{_ALNUM}{{20,}}[\w-]*)",
    "together_key": r"tgp_v\d_[\w-]{20,}",
    "google_key": r"AIza[\w-]{30,}|GOCSPX-[\w-]{20,}|ya29\.[\w.-]{20,}[\w-]|1//0[\w-]{40,}",
    "aws_key_id": r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b",
    "aws_secret": r"(?:ABSK|IQoJb3JpZ2lu|FwoGZXIvYXdz|bedrock-api-key-)[A-Za-z0-9+/]{60,}=*",
    "github_token": rf"gh[pousr]_{_ALNUM}{{20,}}|github_pat_\w{{22,}}",
    "gitlab_token": r"(?:gl(?:pat|ptt|dt|rt|cbt|ft|imt|oas|soat|agent|ffct)-|GR1348941)[\w-]{20,}(?:\.\w\w\.\w{9})?",
    "slack_token": r"(?:xox[abeoprs](?:\.xox[bp])?|xapp)-\d[A-Za-z0-9-]{9,}|xox[cd]-[\w%+/=-]{20,}",
    "stripe_key": rf"[sr]k_(?:live|test|prod)_{_ALNUM}{{16,}}|whsec_[A-Za-z0-9+/]{{24,}}=*",
    "npm_token": rf"npm_{_ALNUM}{{30,}}",
    "pypi_token": r"pypi-Ag[\w-]{30,}",
    "huggingface_token": rf"(?:hf|api_org)_{_ALNUM}{{30,}}",
    "backbrief_token": r"bb_[\w-]{43,}",
    "jwt": r"eyJ[\w-]{8,}\.(?:ey[\w-]{6,}|e30|[\w-]*\.[\w-]{8,}\.[\w-]{8,})(?:\.[\w-]+)*",
    "private_key": r"AGE-SECRET-KEY-1[A-Z0-9]{50,}|LS0tLS1CRUdJTiB(?:SU0EgUFJJ|QUklWQVRF|FQyBQUklW|PUEVOU1NI)[\w+/]+=*",
    "api_key": "|".join(
        (
            rf"gsk_{_ALNUM}{{40,}}",  # Groq
            rf"xai-{_ALNUM}{{40,}}",
            rf"pplx-{_ALNUM}{{40,}}",  # Perplexity
            rf"csk-{_ALNUM}{{40,}}",  # Cerebras
            rf"r8_{_ALNUM}{{35,}}",  # Replicate
            r"nvapi-[\w-]{50,}",
            rf"tvly-(?:dev-|prod-)?{_ALNUM}{{30,}}",  # Tavily
            r"lsv2_(?:pt|sk)_\w{30,}",  # LangSmith
            r"pcsk_\w{50,}",  # Pinecone
            r"SG\.[\w-]{20,}\.[\w-]{30,}",  # SendGrid
            r"do[opr]_v1_[a-f0-9]{60,}",  # DigitalOcean
            r"dckr_(?:pat|oat)_[\w-]{20,}",  # Docker Hub
            r"shp(?:at|ca|pa|ss)_[a-fA-F0-9]{32,}",  # Shopify
            r"sq0(?:atp|csp)-[\w-]{22,}",  # Square
            rf"lin_(?:api|oauth)_{_ALNUM}{{30,}}",  # Linear
            rf"(?:ntn|secret)_{_ALNUM}{{43,}}",  # Notion
            r"ATATT3[\w=-]{50,}",  # Atlassian
            r"dapi[a-f0-9]{32,}",  # Databricks
            rf"dp\.(?:pt|st|sa|ct)\.(?:[\w-]+\.)?{_ALNUM}{{40,}}",  # Doppler
            r"hv[sb]\.[\w-]{24,}",  # Vault
            r"sbp_[a-f0-9]{40,}|sb_secret_[\w-]{20,}",  # Supabase
            r"sntry[su]_[\w+/=]{50,}",  # Sentry
            r"glsa_\w{40,}|glc_[\w+/=]{40,}",  # Grafana
            r"PMAK-[a-f0-9-]{50,}",  # Postman
            r"pscale_(?:tkn|pw|oauth)_[\w-]{30,}",  # PlanetScale
            r"tskey-[a-z]+-[\w-]{24,}",  # Tailscale
            rf"nfp_{_ALNUM}{{36,}}",  # Netlify
            r"(?:fm2|fm1[ar]|fo1)_[\w+/=-]{40,}",  # Fly.io
            r"pul-[a-f0-9]{40,}",  # Pulumi
            r"rubygems_[a-f0-9]{48,}",
            r"ops_eyJ[\w+/=-]{50,}",  # 1Password
            r"(?:bot)?\d{8,10}:AA[\w-]{33,}",  # Telegram
            r"\w[\w.~-]{0,2}\dQ~[\w.~-]{30,}",  # Microsoft Entra
            r"A3-[A-Z0-9]{6}-[A-Z0-9-]{29,}",  # 1Password
            rf"pat{_ALNUM}{{14}}\.[a-f0-9]{{60,}}",  # Airtable
            rf"(?:AKCp|cmVmd|EZ[AT]K|CLOJARS_|eyJrIjoi){_ALNUM}{{50,}}",  # JFrog, EasyPost, Clojars, Grafana
            rf"(?:EAA[ACM]|ZXlKaGJHY2lP){_ALNUM}{{90,}}",  # Meta, and a JSON Web Token in base64
            r"v1\.0-[a-f0-9]{24}-[a-f0-9]{100,}",  # Cloudflare
            r"dt0[cs]\d\d\.\w{24}\.\w{60,}",  # Dynatrace
            r"\w+\.atlasv1\.[\w=-]{50,}",  # Terraform Cloud
            r"[ps]at\.[\w-]{22}\.\w{24}\.\w{20}",  # Harness
            r"(?:HRKU-|sha256~|fio-u-|tk-us-|xkeysib-|xsmtpsib-)[\w-]{36,}",
            r"(?:duffel|shippo)_(?:live|test)_[\w=-]{40,}|FLWSECK(?:_TEST)?-[a-z0-9]{12,}",
            rf"(?:pnu_|rdme_|ico-|p8e-|sgp_(?:\w+_)?|phx_|figd_){_ALNUM}{{32,}}",
            r"(?:NRAK|NRII|API)-[A-Z0-9]{26,}",  # New Relic, Octopus
            r"(?:key-|SK)[a-f0-9]{32}",  # Mailgun, Twilio
            r"sq[uap]_[a-f0-9]{40}",  # SonarQube
            r"sk\.eyJ[\w-]{20,}\.[\w-]{20,}",  # Mapbox
        )
    ),
}

_WEBHOOKS = {
    "slack_webhook": r"hooks\.slack\.com/(?:services|workflows|triggers)/([A-Z0-9]+/[\w/]{16,})",
    "discord_webhook": r"discord(?:app)?\.com/api/webhooks/(\d+/[\w-]{30,})",
}

_ENCODED_DATA = re.compile(rb"[\w-]{63}-")


def _token_rule(kind: str, shape: str, is_secret: Callable[[bytes], bool] = bool) -> Rule:
    rule = pattern_rule(kind, f"{WORD_START}((?:{shape}){_ALNUM}*)", is_secret)

    def find(data: bytes) -> Iterator[Span]:
        previous_end = 0
        for span in rule.find(data):
            # Any short prefix turns up by chance after a hyphen in a long run of URL-safe base64.
            if not _ENCODED_DATA.match(data, max(previous_end, span.start - 64), span.start):
                previous_end = span.end
                yield span

    return Rule(rule.trigger, find)


RULES = (
    *(_token_rule(kind, shape) for kind, shape in _SHAPES.items()),
    *(pattern_rule(kind, pattern) for kind, pattern in _WEBHOOKS.items()),
    _token_rule("api_key", r"sk-[\w-]{20,}", lambda key: any(map(looks_random, key.split(b"-")))),
    # The console's CSV file puts the secret after its id, with no name of its own.
    pattern_rule("aws_secret", r"""A[KS]IA[A-Z0-9]{16}["']?[\s,:]+["']?([A-Za-z0-9+/]{40,})""", looks_random),
)

"""Passwords that are given to a program: as an argument, on its standard input, or in a statement of SQL."""

from backbrief.core.redaction.literals import is_given_secret, is_literal, is_made_up
from backbrief.core.redaction.rule import ARGUMENT, QUOTE, WORD_START, pattern_rule

# The rest of one command, over continued lines.
_THEN = r"(?:[^\n|;&\\]|\\+[^n\\]|\\\r\n)*?[ \t]"
_WORD = r" +[^\s|;&-][^\s|;&]*"
_FLAGS = r"(?: +-\S+)*"
_BARE = r"""([^\s"'`\\]+)"""
_USER_AND_PASSWORD = rf"""(?:(?:\\*")?[^\s:"']*:{_BARE}|'[^\s:"']*:([^'\n]+)')"""

# Programs, and the flag whose argument is a password.
_PASSWORD_FLAGS = {
    "(?:mysql|mariadb)[a-z-]*|(?:7z[az]?|unrar|rar) [aextl]": "-p",
    "(?:docker|podman|buildah|skopeo|nerdctl|oras|az|oc|cf|registry) login|mongo(?:sh|dump|restore|import|export)?"
    "|cqlsh|cypher-shell|twine upload|rdesktop|security [a-z]+-keychain": "-p +",
    "sqlcmd|bcp|[io]sql|ipmitool|mosquitto_[ps]ub|(?:un)?zip|security import": "-P +",
    "(?:redis|valkey|keydb)-(?:cli|benchmark)": "(?:-a|(?i:auth|requirepass)(?: +default)?) +",
    "ldap(?:search|add|modify|delete|whoami|passwd)|security add-[a-z]+-password": "-w +",
    "(?:ldap|slap)passwd": "-s +",
    "ssh-keygen": "-[NP] +",
    "openssl (?:enc|aes)": "-k +",
    "snmp(?:walk|get|set|bulkwalk)": "-[cAX] +",
    "keytool|jarsigner": "-[a-z]*pass +",
    "nmcli|mysqladmin": r"(?:password|wifi-sec\.psk) +",
    "xfreerdp|cmdkey|signtool|schtasks": "/(?:p|pass|rp)[: ]",
    "secrets? (?:set|create|put)": "(?:-b|--body|--value)[ =]",
}
# Programs, and all that follows their name, with the password as its group.
_PASSWORD_PLACES = {
    "sshpass": f" +-p ?{ARGUMENT}",
    "htpasswd|mosquitto_passwd": (
        rf"{_FLAGS} +(?:-\w*(?:nB?b|bB?n)\w*{_FLAGS}{_WORD}|-[^\Wn]*b[^\Wn]*{_FLAGS}{_WORD}{_WORD}) +{ARGUMENT}"
    ),
    "rabbitmqctl (?:add_user|change_password|authenticate_user)|wpa_passphrase": f"{_WORD} +{ARGUMENT}",
    "mc (?:alias set|config host add)": f"{_WORD * 3} +{ARGUMENT}",
    "ConvertTo-SecureString": f" +(?:-String +)?{ARGUMENT}",
    "curl": f"{_THEN}(?:-[a-zA-Z]*[uU] ?|--(?:proxy-)?user[ =]){_USER_AND_PASSWORD}",
    "https?|xh": f"{_FLAGS} +(?:-a|--auth)[ =]{_USER_AND_PASSWORD}",
    "etcdctl|skopeo|buildah": f"{_THEN}--(?:user|[a-z-]*creds)[ =]{_USER_AND_PASSWORD}",
    "openssl|apksigner": f"{_THEN}{QUOTE}?pass:{_BARE}",
    "smbclient|rpcclient": rf"{_THEN}-U ?{QUOTE}?[^\s%]+%{_BARE}",
    "lftp": rf"{_THEN}-u +{QUOTE}?[^\s,]+,{_BARE}",
    "sqlplus|expdp|impdp|rman target": rf"""{_FLAGS} +\w+/{QUOTE}?([^\s"'`\\@]+)""",
} | {program: _THEN + flag + ARGUMENT for program, flag in _PASSWORD_FLAGS.items()}

_ECHO = rf"{WORD_START}(?:echo|printf)(?: +-[neE]+| +{QUOTE}?%s(?:\\+n)?{QUOTE}?)* +"
_READS_SECRET = (
    r"(?:sudo +-\w*S|kinit|(?:docker|podman) login|vercel env add"
    r"|[\w -]*(?:passwd|--pass(?:word|phrase)|secrets? (?:put|create|set|versions)|--with-token))"
)
_SQL_PASSWORD = (
    r"(?:(?i:(?:user|to) \S+ identified (?:with \w+ )?by|(?:with|login|encrypted|(?:user|role) \S+) password)"
    r"|IDENTIFIED (?:WITH \w+ )?BY|PASSWORD(?: FOR \S+ =)?) +'([^'\n]+)'"
)


def _is_one_word(value: bytes) -> bool:
    return b" " not in value and is_given_secret(value)


RULES = (
    *(
        pattern_rule(
            "password", rf"{WORD_START}(?:{program})\b{place}", is_given_secret, trigger=rf"(?:{program})[\s.\\-]"
        )
        for program, place in _PASSWORD_PLACES.items()
    ),
    pattern_rule("password", WORD_START + _SQL_PASSWORD, is_literal, trigger="(?i:by|password) +'|PASSWORD FOR"),
    pattern_rule(
        "password",
        rf"{_ECHO}{QUOTE}?[\w.-]+:{_BARE}{QUOTE}? *\| *(?:sudo )?(?:chpasswd|base64)",
        is_literal,
        trigger="chpasswd|base64",
    ),
    pattern_rule("password", rf"{_ECHO}{ARGUMENT} *\| *{_READS_SECRET}", _is_one_word, trigger="echo |printf "),
    pattern_rule("password", rf"{_READS_SECRET}[\w ./-]*<<< *{ARGUMENT}", _is_one_word, trigger="<<<"),
    pattern_rule("secret", rf"--secret-string[ =]{ARGUMENT}", _is_one_word, trigger="--secret-string"),
    # Programs that are not listed here mostly choose one of these letters too.
    pattern_rule("password", rf" -[pPwak] ?{ARGUMENT}", is_made_up, trigger=" -[pPwak]"),
)

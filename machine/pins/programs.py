"""What well-known programs do with their arguments. Any other program is taken to run project code."""

import re
from typing import NamedTuple

SYSTEM_FOLDERS = ("/bin", "/sbin", "/usr/bin", "/usr/sbin")
SCRIPT_SUFFIXES = (".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".php", ".lua", ".awk", ".mk")
SHELLS = ("sh", "bash", "dash", "ash", "ksh", "mksh", "zsh")
STARTUP_FILES = (".profile", ".bash_profile", ".bash_login", ".bashrc", ".zshenv", ".zprofile", ".zshrc", ".zlogin")
AWKS = ("awk", "gawk", "mawk", "nawk")
AWK_RUNS_COMMANDS = re.compile(r"\bsystem\b|(?<!\|)\|(?!\|)|@")
# Strings, and the regular expressions that stand where no division can.
AWK_LITERALS = re.compile(r'"(?:\\.|[^"\\\n])*"|(?:^|(?<=[~(,!&|{};]))\s*/(?:\\.|[^/\\\n])+/|#.*')


class Wrapper(NamedTuple):
    """A program that runs the rest of its arguments. Its options are written as for `getopt`."""

    short: str = ""
    long: str = ""
    operands: int = 0
    """How many words come between the options and the command."""


WRAPPERS = {
    "busybox": Wrapper(),
    "caffeinate": Wrapper("dimsut:w:"),
    "chronic": Wrapper("ev"),
    "doas": Wrapper("nu:"),
    "env": Wrapper("i0vu:C:S:", "ignore-environment null unset= chdir= split-string="),
    "flock": Wrapper("sxenouFw:E:", "shared exclusive nonblock close no-fork timeout= wait=", 1),
    "gtimeout": Wrapper("fpvk:s:", "foreground preserve-status verbose kill-after= signal=", 1),
    "ionice": Wrapper("tc:n:", "ignore class= classdata="),
    "nice": Wrapper("0123456789n:", "adjustment="),
    "nohup": Wrapper(),
    "setsid": Wrapper("cfw", "ctty fork wait"),
    "stdbuf": Wrapper("i:o:e:", "input= output= error="),
    "sudo": Wrapper("nEHu:g:", "non-interactive user= group="),
    "taskset": Wrapper("ac", "all-tasks cpu-list", 1),
    "time": Wrapper("pvqf:", "portability verbose quiet format="),
    "timeout": Wrapper("fpvk:s:", "foreground preserve-status verbose kill-after= signal=", 1),
    "unbuffer": Wrapper("p"),
    "watch": Wrapper("bcdegtxn:", "no-title exec interval="),
    "xargs": Wrapper("0rtxa:d:E:I:L:n:P:s:", "null no-run-if-empty arg-file= delimiter= max-args= max-procs="),
}


class Interpreter(NamedTuple):
    """Each field is a pattern for options."""

    inline: str
    """The code is the next word."""
    valued: str = ""
    """The next word is not the script."""
    scriptless: str = ""
    """There is no script."""


INTERPRETERS = {
    "python": Interpreter(r"-[bBdEIOPqsSuv]*c", r"-[WX]", r"-[bBdEIOPqsSuv]*[mc].*|-V+"),
    "node": Interpreter(r"-[ep]|-pe|--eval|--print", r"-r|--require|--import|--loader|--env-file", r"-v|--(test|run)"),
    "perl": Interpreter(r"-[0-9alnpstwW]*[eE]", r"-I", r"-[vV]"),
    "ruby": Interpreter(r"-[alnpw]*e", r"-[Ir]", r"-[vS]"),
    "php": Interpreter(r"-r", r"-[cd]", r"-[vmi]"),
    "lua": Interpreter(r"-e", r"-l", r"-v"),
    "Rscript": Interpreter(r"-e"),
    "osascript": Interpreter(r"-e", r"-[ls]"),
    # Shells with a syntax of their own: only a script of theirs can be pinned.
    **dict.fromkeys(("fish", "csh", "tcsh", "pwsh", "nu"), Interpreter("")),
}

_NEVER_RUN_CODE = """
    [ b2sum base64 basename cat cksum cmp column comm curl cut date df diff dig dirname dmesg du echo egrep expr
    false fgrep file fold free getent gh grep head host hostname id inotifywait jq journalctl ls lsof md5 md5sum mkdir
    mktemp netstat nl nproc nslookup od paste pgrep pidof ping printenv printf ps pwd readlink realpath rev rm seq
    sha1sum sha256sum sha512sum shasum sleep ss stat tac tail tee test touch tr tree true uname uniq uptime wc which
    who whoami yes yq zcat zgrep
"""
_GIT_READS = (
    "blame|branch|cat-file|describe|diff|fetch|for-each-ref|log|ls-files|ls-remote|ls-tree|merge-base|remote"
    "|rev-list|rev-parse|shortlog|show|show-ref|status|tag"
)
TOOLS = dict.fromkeys(_NEVER_RUN_CODE.split(), "") | {
    "docker": r"\A(?!(ps|logs|inspect|images|stats|events|compose\n(ps|logs))$)",
    "find": r"\0",
    "git": rf"\A(?!(--no-pager\n|-C\n.*\n)*({_GIT_READS})$)|^--(u|ext|exec|output)|::|\0",
    "kubectl": r"\A(?!(-n\n.*\n)?(get|describe|logs|top|events|rollout)$)|^--kubeconfig|\0",
    "rg": r"^--(pre|hostname-bin)|\0",
    "sed": r"^-\w*[fi]|^--[fi]|(?<![a-zA-Z-])[gpiImM]*e[gpiImM]*(\s|;|}|$)|\0",
    "sort": r"^--co|\0",
    "systemctl": r"\A(?!(--user\n)?(status|show|is-\w+|list-\w+)$)",
}
"""Programs that run no code, unless their arguments, one to a line, match the pattern."""

# Whatever the file of that name holds, it is there to run what a project tells it to.
RUNNERS = ("bun", "cargo", "go", "gradle", "just", "make", "mvn", "npm", "npx", "pnpm", "pytest", "tox", "uv", "yarn")
WRITERS = ("cp", "curl", "dd", "install", "ln", "mv", "rsync", "scp", "sed", "tee", "wget")


def family(path: str) -> str:
    """A program's name without its version: python3.12 is python."""
    name = path.rpartition("/")[2]
    bare = re.sub(r"[-\d.]+$", "", name)
    return {"pypy": "python", "nodejs": "node"}.get(bare, bare if runs_text(bare) else name)


def runs_text(name: str) -> bool:
    return name in SHELLS or name in INTERPRETERS


def is_well_known(name: str) -> bool:
    return runs_text(name) or name in WRAPPERS or name in AWKS or name in TOOLS

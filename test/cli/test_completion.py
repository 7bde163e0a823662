"""`needle --complete`, and the three shells' scripts that call it."""

import re
import shutil
import subprocess

import pytest

# Each sources the script $1, completes the line $2 and prints the candidates. Bash and zsh complete
# only on a terminal, so their side of the protocol is played here.
DRIVERS = {
    "bash": """source "$1"; read -ra COMP_WORDS <<<"$2"; [[ $2 != *' ' ]] || COMP_WORDS+=('')
        COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _needle needle; printf '%s\\n' "${COMPREPLY[@]}"
        ((${#COMPREPLY[@]})) || compgen -f -- "${COMP_WORDS[-1]}" """,
    "zsh": """_describe() { print -l -- ${${(P)2}%%:*} }; _files() { print -l $PREFIX* }
        compset() { }; words=("${(@s: :)2}"); CURRENT=$#words; PREFIX=$words[-1]; source $1""",
    "fish": "source $argv[1]; complete --do-complete $argv[2] | cut -f1",
}


def offered(needle, *words):
    return [line.split("\t")[0] for line in needle("--complete", *words).ok().splitlines()]


def test_every_command_and_option_of_the_help_is_offered(needle):
    listing = needle("--help").ok().lower().split("main commands:")[1].split("example")[0]
    commands = re.findall(r"^  (\w+)", listing, re.MULTILINE)
    assert "pull" in commands
    assert offered(needle, "") == commands
    for command in commands:
        options = re.findall(r"^ {2,10}(?:-\w, *)?(--[\w-]+)", needle(command, "--help").ok(), re.M)
        assert sorted(offered(needle, command, "-")) == sorted(options)


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["-q", "pu"], ["pull"]),
        (["pull", ""], ["needle2", "needle3"]),
        (["pull", "--quiet", "n"], ["needle2", "needle3"]),
        (["pull", "acme/"], []),
        (["pull", "--absent", "--q"], ["--quiet"]),
    ],
)
def test_candidates(needle, words, expected):
    assert offered(needle, *words) == expected


@pytest.mark.parametrize("shell", DRIVERS)
@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("needle pu", ["pull"]),
        ("needle pull ", ["needle2", "needle3"]),
        ("needle pull --q", ["--quiet"]),
        ("needle pull mo", ["model.cact"]),
    ],
)
def test_shells(needle, project, shell, line, expected):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is absent")
    (needle.folder / "model.cact").touch()
    script = project / f"apps/needle/completion/needle.{shell}"
    flags, name = (["--no-config"], []) if shell == "fish" else ([], [shell])
    done = subprocess.run(
        [shell, *flags, "-c", DRIVERS[shell], *name, script, line],
        env=needle.env | {"PATH": f"{needle.binary.parent}:{needle.env['PATH']}"},
        cwd=needle.folder,
        capture_output=True,
        text=True,
        check=False,
    )
    assert (done.stdout.split(), done.stderr) == (expected, "")

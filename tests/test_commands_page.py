"""docs/commands.md stays true."""

import re
import shlex
from pathlib import Path

import typer

from finefield.cli import application, main
from finefield.emulators import METHODS

PAGE = (Path(__file__).parent.parent / "docs" / "commands.md").read_text("utf-8")


def test_every_option_is_described_under_its_command_and_none_is_invented():
    sections = dict(part.split("\n", 1) for part in PAGE.split("\n## ")[1:])
    shared = set(re.findall(r"--[a-z-]+", sections["What they share"]))
    root = typer.main.get_command(application())
    for name, command in {"": root, **root.commands}.items():
        named = set(re.findall(r"--[a-z][a-z-]*", sections[f"`{f'finefield {name}'.strip()}`"]))
        options = [{*each.opts, *each.secondary_opts} for each in command.params if each.opts[0].startswith("-")]
        assert [option for option in options if not option & (named | shared)] == [], name
        assert named <= set().union(*options), name


def test_help_names_every_method_and_cuts_no_summary_short(capsys):
    assert main(["--help"]) == 0 and "...\n" not in capsys.readouterr().out.split("Commands:")[1]
    methods = next(each for each in typer.main.get_command(application()).commands["fit"].params if "-m" in each.opts)
    assert set(METHODS) <= set(re.findall(r"[\w-]+", methods.help))


def test_the_opening_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    first, *commands = (shlex.split(line) for line in re.search(r"```sh\n(.*?)\n```", PAGE, re.DOTALL)[1].splitlines())
    exec(first[-1])
    for command in commands:
        assert main(command[1:]) == 0, capsys.readouterr().err
    assert {"best.csv", "next.csv", "plate.html"} <= {path.name for path in tmp_path.iterdir()}

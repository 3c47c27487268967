"""Rewrites the generated parts of the manual: the reference tables, and the output in each `console` block.

python docs/update.py            after a change to options, columns, the API, messages or weights
python docs/update.py --check    lists the differences instead, and ignores the numbers in outputs
"""

import difflib
import inspect
import re
import shlex
import subprocess
import sys
from collections import Counter
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from typer.main import get_command
from typer.testing import CliRunner

import irisure
from irisure.cli.app import create_app
from irisure.pipeline.columns import BASE_COLUMNS, VIDEO_COLUMNS

DOCS_DIRECTORY = Path(__file__).resolve().parent
GENERATED_SECTION = re.compile(r"(?ms)^(<!-- generated: (.+?) -->\n).*?(?=^<!-- end -->$)")
CONSOLE_BLOCK = re.compile(r"(?ms)^```console\n(.*?)^```$")


def format_table(header, rows):
    lines = (header, ["---"] * len(header), *rows)
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def format_parameter(parameter):
    """Return the cells for an argument or option: its syntax, its help text and its default."""
    names = ", ".join(parameter.opts) if parameter.param_type_name == "option" else ""
    value = parameter.metavar or "|".join(parameter.type_descriptor.choices or ())
    default = "required" if parameter.required else parameter.show_default
    if not isinstance(default, str):
        default = str(parameter.default or "")
    description = re.sub(r"\n\n(.+?): ", r"<br>`\1`: ", parameter.help)
    return f"`{f'{names} {value}'.strip()}`", re.sub(r"(?<= )(--[a-z-]+)", r"`\1`", description), default


def format_commands():
    commands = get_command(create_app()).commands
    rows = {name: list(map(format_parameter, command.params)) for name, command in commands.items()}
    counts = Counter(row for command_rows in rows.values() for row in command_rows)
    shared = sorted(
        row for row, count in counts.items() if count > 1 and row[0].startswith("`-") and row[2] != "required"
    )
    header, sections = ("parameter", "meaning", "default"), []
    for name, command in commands.items():
        description, _, examples = inspect.cleandoc(command.help).partition("\n\nExamples:\n")
        sections += [f"## {name}", description, f"```sh\n{inspect.cleandoc(examples)}\n```"]
        sections.append(format_table(header, [row for row in rows[name] if row not in shared]))
        options = ", ".join(f"`{row[0].strip('`').split()[0]}`" for row in rows[name] if row in shared)
        sections.append(f"[Shared options](#shared-options): {options}.")
    return "\n\n".join([*sections, "## Shared options", format_table(header, shared)])


def format_columns(columns):
    rows = [(f"`{column.name}`", column.type.__name__, column.description) for column in columns]
    return format_table(("column", "type", "meaning"), rows)


def format_api(is_included):
    rows = []
    for name in irisure.__all__:
        if is_included(member := getattr(irisure, name)):
            if inspect.isfunction(member):
                parameters = inspect.signature(member).parameters.values()
                name += str(inspect.Signature([item.replace(annotation=item.empty) for item in parameters]))
            rows.append((f"`{name}`", inspect.getdoc(member).partition("\n")[0]))
    return format_table(("name", "summary"), rows)


GENERATORS = {
    "commands": format_commands,
    "columns": lambda: format_columns(BASE_COLUMNS),
    "video columns": lambda: format_columns(VIDEO_COLUMNS),
    "functions": lambda: format_api(inspect.isfunction),
    "classes": lambda: format_api(inspect.isclass),
}


def run_command(command):
    """Return the output of a shell command. irisure runs in this process, which saves its start-up time."""
    program, *arguments = shlex.split(command)
    if program != "irisure":
        return subprocess.check_output(command, shell=True, text=True)
    result = CliRunner().invoke(create_app(arguments), arguments, catch_exceptions=False)
    if result.exit_code:
        sys.exit(f"`{command}` ended with exit status {result.exit_code}:\n{result.output}")
    return result.output


def run_console_block(match):
    commands = re.findall(r"(?m)^\$ (.*)", match[1])
    return "```console\n" + "".join(f"$ {command}\n{run_command(command)}" for command in commands) + "```"


def mask_numbers(text):
    """The networks' outputs differ slightly between CPUs."""
    return CONSOLE_BLOCK.sub(lambda block: re.sub(r" *-?\d[\d.,]*", " 0", block[0]), text)


def update_page(path, samples_directory):
    """Return the page's new text. Its commands run in order, in their own copy of the samples."""
    text = path.read_text(encoding="utf-8")
    text = GENERATED_SECTION.sub(lambda match: f"{match[1]}\n{GENERATORS[match[2]]()}\n\n", text)
    with TemporaryDirectory() as directory, chdir(samples_directory.copy(Path(directory, "samples"))):
        return CONSOLE_BLOCK.sub(run_console_block, text)


def main(is_check):
    differences = []
    with TemporaryDirectory() as directory:
        subprocess.check_call([sys.executable, DOCS_DIRECTORY.parent / "examples" / "render_samples.py", directory])
        for path in sorted(DOCS_DIRECTORY.glob("*.md")):
            old, new = path.read_text(encoding="utf-8"), update_page(path, Path(directory))
            if is_check:
                old_lines, new_lines = (mask_numbers(text).splitlines(keepends=True) for text in (old, new))
                differences += difflib.unified_diff(old_lines, new_lines, path.name, "current")
            elif new != old:
                path.write_text(new, encoding="utf-8")
    if differences:
        sys.exit("".join(differences) + "\nThe manual is out of date; run python docs/update.py")


if __name__ == "__main__":
    main("--check" in sys.argv)

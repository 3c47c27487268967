"""Sphinx settings. The source directory is the repository's root, so links are the same as on a code host."""

import re

from irisure import __version__

project, release = "irisure", __version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", "docs/*.md", "benchmarks/README.md"]
exclude_patterns = [".*", "dist", "node_modules"]
myst_heading_anchors = 3
default_role = "literal"
autodoc_typehints = "none"  # the docstrings give types with their shapes and units
napoleon_use_ivar = True
napoleon_use_rtype = False
html_theme = "furo"
html_show_copyright = html_copy_source = False

# Besides the attributes in each class's docstring. Other members are internal.
PUBLIC_MEMBERS = {
    "AuditedMask": "to_dict",
    "Ellipse": "outline mask distance_to",
    "MaskEvaluation": "to_dicts",
    "PupilTrace": "to_dict",
    "RenderedEye": "region usable",
    "Result": "image pupil_diameter pupil_estimated visible merit quality features to_dict overlay",
    "ResultRecord": "to_dict",
    "Run": "load_result load_results",
    "ScoreEvaluation": "compute_edc",
    "Tracker": "update",
}


def add_directives(app, page, source):
    """Append what only Sphinx can render: the navigation, from the README's tables, and the docstrings."""
    if page == root_doc:
        for caption, section in re.findall(r"(?ms)^### (.+?)\n(.*?)(?=^#|\Z)", source[0]):
            pages = "\n".join(re.findall(r"\]\((\S+)\.md\)", section))
            source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n{pages}\n```\n"
    elif page == "docs/api":
        source[0] += "\n## Docstrings\n\n```{eval-rst}\n.. currentmodule:: irisure\n\n"
        for name in re.findall(r"(?m)^\| `(\w+)", source[0]):
            source[0] += f".. auto{'class' if name[0].isupper() else 'function'}:: {name}\n"
            if members := PUBLIC_MEMBERS.get(name):
                source[0] += f"   :members: {', '.join(members.split())}\n"
            source[0] += "\n"
        source[0] += "```\n"


def setup(app):
    app.connect("source-read", add_directives)

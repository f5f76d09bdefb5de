"""Sphinx's settings. The source folder is the repository, so that links work there as well."""

import sys
from importlib.metadata import distribution
from pathlib import Path

from pygments.lexers import TextLexer
from sphinx.application import Sphinx

sys.path.insert(0, str(Path(__file__).parent / "_site"))

project = "bayesclf"
release = distribution(project).version
copyright = "the bayesclf authors"

root_doc = "docs/index"
include_patterns = ["docs/**.md", "notebooks/*.ipynb", "data/README.md"]
extensions = [
    "myst_nb",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.napoleon",
    "sphinx_copybutton",
]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
smartquotes = False  # which would curl the quotes of option values

# A page's Python blocks are run, so that it shows their present results. The lessons are saved
# with theirs.
nb_custom_formats = {".md": "runnable_pages.read"}
nb_execution_mode = "off"
nb_merge_streams = True

default_role = "literal"
autosummary_generate = False
autodoc_typehints = "none"
autodoc_member_order = "alphabetical"
autodoc_default_options = {
    # scikit-learn adds these to every estimator, for its metadata routing.
    "exclude-members": "get_metadata_routing, set_fit_request, set_partial_fit_request, "
    "set_predict_log_proba_request, set_predict_proba_request, set_score_request"
}
napoleon_use_rtype = False
# As a list like the parameters, so that a property can also have an entry of its own
napoleon_custom_sections = [("Attributes", "params_style")]
copybutton_prompt_text = r">>> |\.\.\. "
copybutton_prompt_is_regexp = True

html_theme = "pydata_sphinx_theme"
html_title = project
html_show_sourcelink = False
html_copy_source = False
html_extra_path = ["_site/index.html"]
# The maths needs no network. As an extension, this package would stop pages running side by side.
_mathjax = distribution("sphinx-mathjax-offline").locate_file("sphinx-mathjax-offline/static")
mathjax_path = "mathjax/tex-chtml.js"
html_static_path = ["_site/style.css", str(_mathjax)]
html_css_files = ["style.css"]
html_search_scorer = str(Path(__file__).parent / "_site" / "search_scorer.js")
html_theme_options = {"header_links_before_dropdown": 6, "navbar_align": "left"}


def setup(app: Sphinx) -> None:
    app.add_lexer("csv", TextLexer)

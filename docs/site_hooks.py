"""MkDocs hooks. They bring into the site what the manual links to outside docs/.

The README becomes the home page. Any other linked file or folder, such as an example, gets a page
under files/ that shows its text.
"""

import re
import subprocess
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[1]
_LINK_OUT_OF_DOCS = re.compile(r"\]\(\.\./([^)#]+?)/?(#[^)]*)?\)")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    as_if_in_docs = re.sub(r"\]\((?!https?:|#)", "](../", readme).replace("](../docs/", "](")
    files.append(File.generated(config, "index.md", content=as_if_in_docs))
    pages = files.documentation_pages()
    linked = {path for page in pages for path, _ in _LINK_OUT_OF_DOCS.findall(page.content_string)}
    for path in sorted(linked - {"README.md"}):
        if (ROOT / path).exists():  # or else MkDocs reports the broken link
            files.append(File.generated(config, _page_of(path), content=_listing(path)))
    return files


def on_page_markdown(markdown: str, **_: object) -> str:
    return _LINK_OUT_OF_DOCS.sub(lambda link: f"]({_page_of(link[1])}{link[2] or ''})", markdown)


def _page_of(path: str) -> str:
    return "index.md" if path == "README.md" else f"files/{path}.md"


def _listing(path: str) -> str:
    """Of a folder, only the files in git: deploy/ may also hold its user's secrets."""
    tracked = subprocess.check_output(["git", "ls-files", path], cwd=ROOT, text=True).splitlines()
    parts = [f"# {path}"]
    for name in tracked:
        if name != path:
            parts.append(f"## {name}")
        text = (ROOT / name).read_text(encoding="utf-8")
        parts.append(f"````{Path(name).suffix[1:]}\n{text}\n````")
    return "\n\n".join(parts)

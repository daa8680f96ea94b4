"""Where the example files are."""

from pathlib import Path


def examples_folder() -> Path:
    """The examples inside an installed package, or else those of the checkout."""
    package = Path(__file__).parent
    return (
        package / "examples" if (package / "examples").is_dir() else package.parents[1] / "examples"
    )

import runpy
import sys
from pathlib import Path

import pytest

import stance_jax
from tests.helpers import TINY_SETTINGS

EXAMPLES = sorted((Path(__file__).parents[1] / "examples").glob("*.py"))
PRINTED = {
    "attributions": " wonderful",
    "new_backend": "favor",
    "new_dataset": "{'town': ",
    "new_head": "Prediction(label=",
    "new_loss": ".",
}


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_is_short_and_runs(path, roberta, nli, tmp_path, monkeypatch, capsys):
    get_config = stance_jax.get_config

    def tiny_config(*arguments, **options):
        config = get_config(*arguments, **options)
        config.update_from_flattened_dict(
            TINY_SETTINGS | {"model.encoder": str(roberta), "train.steps": 2}
        )
        return config

    monkeypatch.setattr(stance_jax, "get_config", tiny_config, raising=False)
    monkeypatch.setattr(sys, "argv", [str(path), str(nli)])
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(path), run_name="__main__")
    assert PRINTED[path.stem] in capsys.readouterr().out
    assert len(path.read_text().splitlines()) < 40
    assert "stance_jax." not in "".join(
        line for line in path.read_text().splitlines() if "import " in line
    )

import pytest

from tests.helpers import tiny_flags


@pytest.fixture
def arguments(roberta):
    """The command that made `two_dataset_run`, less its workdir."""
    flags = tiny_flags(roberta, {"data.datasets": "sample_posts,sample_debates"})
    return ["train", "--config=multitask_roberta", *flags]

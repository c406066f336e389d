import hypothesis
import pytest
import tensorflow as tf

from tests import pipelines
from tfdata_ext._base.tf_private import global_seed

# The same examples in every run, and no limit on time, which a busy machine would break.
hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    # Shrinking would take minutes, as each example makes several datasets.
    phases=[hypothesis.Phase.explicit, hypothesis.Phase.generate],
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """The files that tests.pipelines reads."""
    return pipelines.write_files(tmp_path_factory.mktemp("pipelines"))


@pytest.fixture(autouse=True)
def no_global_seed():
    """An example that sets the global seed must not fix the shuffles of later tests."""
    yield
    if global_seed() is not None:
        tf.random.set_seed(None)

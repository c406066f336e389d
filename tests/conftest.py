import contextlib
import os
import re

import hypothesis
import pytest
import tensorflow as tf

from tests import loopback, pipelines
from tfdata_ext._base.tf_private import global_seed

# The reasons to skip that no installing can mend.
_INAPPLICABLE = re.compile(r"pyarrow [\d.]+ (cannot write|writes other)|which the stand-in lacks")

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


def pytest_configure(config):
    if not loopback.is_confined():
        stack = contextlib.ExitStack()
        stack.enter_context(loopback.confined_children())
        config.add_cleanup(stack.close)


def _fail_if_absent(report):
    """A test that lacks its server, its files or a package skips, but in CI that is a failure."""
    is_skipped = report.skipped and isinstance(report.longrepr, tuple)
    if (
        is_skipped
        and os.environ.get("CI") == "true"
        and not _INAPPLICABLE.search(report.longrepr[2])
    ):
        report.outcome = "failed"
        report.longrepr = f"CI=true, so no test may skip for what is missing. {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_if_absent((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_if_absent((yield))


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """The files that tests.pipelines reads."""
    return pipelines.write_files(tmp_path_factory.mktemp("pipelines"))


@pytest.fixture(scope="session")
def service():
    """The module of the tf.data service, for a test that starts its servers in this process."""
    if not loopback.is_confined():
        pytest.skip("The servers would listen on every interface. Add --numprocesses=1.")
    return tf.data.experimental.service


@pytest.fixture(autouse=True)
def no_global_seed():
    """An example that sets the global seed must not fix the shuffles of later tests."""
    yield
    if global_seed() is not None:
        tf.random.set_seed(None)

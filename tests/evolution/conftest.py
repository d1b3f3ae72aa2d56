import pytest


@pytest.fixture(scope="module", autouse=True)
def _few_probes():
    """These tests measure their own errors, and would spend most of their time on the probes."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("opbench_generators.resolution.evolution.MAX_PROBES", 32)
        patch.setattr("opbench_generators.resolution.remembered._code", lambda: "few probes")
        yield

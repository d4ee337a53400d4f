import pytest

pytestmark = pytest.mark.network


def test_a_private_study_over_the_network(deployment):
    study = deployment.approve(deployment.study(privacy={"epsilon": 1, "delta": 1e-6}))
    deployment.run(study).finish()
    deployment.check_model(study)
    assert "differentially private" in (deployment.out(study) / "report.html").read_text()

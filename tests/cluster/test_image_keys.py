"""Keys that reach into the image, under Apptainer."""


def test_container_workdir(cluster):
    folder = "/.singularity.d"
    status, log, _ = cluster.run(f"--set container.workdir={folder} -- printenv PWD")
    assert status == 0, log
    assert f"0: {folder}\n" in log


def test_a_container_workdir_that_the_image_lacks(cluster):
    _, log, summary = cluster.run("--set container.workdir=/opt/absent -- true")
    assert summary["fault"]["id"] == "workdir-unusable", log
    assert "container.workdir" in summary["fault"]["fix"]


def test_unset_removes_a_variable_of_the_container(cluster):
    flags = "--env A=%{unset} -- sh -c 'echo ${A-gone} $B'"
    _, log, _ = cluster.run(flags, env="SLURMJAX_EMULATE=1 APPTAINERENV_A=image APPTAINERENV_B=image")
    assert "0: gone image\n" in log

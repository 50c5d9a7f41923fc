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

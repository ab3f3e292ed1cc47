"""The collection as users get it: outside the checkout, under its own name."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from lab.manifests import deployment
from lab.runs import ROOT, environment


def tool(name, *args, home, cwd=None, **variables):
    program = shutil.which(name, path=Path(sys.executable).parent) or name
    env = environment(home) | {key: str(value) for key, value in variables.items()}
    done = subprocess.run(
        [program, *args], cwd=cwd or home, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture
def source(tmp_path):
    """A repository of the working tree, so that what is tested is not the last commit."""
    copy = tmp_path / "source"
    ignored = shutil.ignore_patterns(".git", ".venv*", ".*_cache", ".ansible", "__pycache__", "build", "output")
    shutil.copytree(ROOT, copy, symlinks=True, ignore=ignored)
    author = ("-c", "user.name=Lab", "-c", "user.email=lab@example.org")
    for command in (["init"], ["add", "."], [*author, "commit", "-m", "Snapshot"]):
        tool("git", *command, home=tmp_path, cwd=copy)
    return copy


@pytest.mark.parametrize("route", ["tarball", pytest.param("git", marks=pytest.mark.slow)])
@pytest.mark.feature
def test_the_installed_collection_migrates_and_documents_itself(lab, ovh, source, tmp_path, route):
    origin = f"git+file://{source}"
    if route == "tarball":
        tool("ansible-galaxy", "collection", "build", source, "--output-path", tmp_path, home=tmp_path)
        (origin,) = tmp_path.glob("*.tar.gz")
    installed = {"ANSIBLE_COLLECTIONS_PATH": tmp_path / "installed"}
    tool("ansible-galaxy", "collection", "install", "--offline", origin, home=tmp_path, **installed)
    shutil.rmtree(source)
    ovh.seed_pool("small", 1)
    lab.apply(deployment("web"))

    lab.playbook("bluegreen.nodepool.migrate_pool", ovh.migration(), env=installed, cwd=tmp_path).succeeded()

    assert lab.nodes_of("web") == set(ovh.pools()["large"].nodes)
    assert list(ovh.pools()) == ["large"]
    assert lab.referee.dark() == lab.referee.killed == []
    for kind, paths in (("module", ROOT.glob("plugins/modules/*.py")), ("role", ROOT.glob("roles/*"))):
        names = [f"bluegreen.nodepool.{path.stem}" for path in paths]
        rendered = tool("ansible-doc", "-t", kind, *names, home=tmp_path, **installed)
        assert all(name in rendered.stdout.lower() for name in names)
        warnings = [line for line in rendered.stderr.splitlines() if "[WARNING]" in line]
        # ansible-core 2.22 warns of a collection inside itself.
        assert [line for line in warnings if "_protomatter" not in line] == []

"""Downloads, from a server on this machine; and the real files, where COGMAP_DATA has them."""

import hashlib
import io
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import numpy as np
import pytest

import cogmap
from cogmap import datasets

ROWS = np.random.default_rng(0).integers(3, size=(5, 3074), dtype=np.uint8)


def small_cifar():
    buffer = io.BytesIO()
    files = {
        "train.bin": ROWS[:3].tobytes(),
        "test.bin": ROWS[3:].tobytes(),
        "fine_label_names.txt": b"a\nb\nc\n\n",
    }
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(f"cifar-100-binary/{name}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


@pytest.fixture(autouse=True)
def never_the_real_sources(monkeypatch, tmp_path):
    monkeypatch.setattr(
        datasets, "_SOURCES", {k: v._replace(url="none:") for k, v in datasets._SOURCES.items()}
    )
    monkeypatch.setenv("COGMAP_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def server(monkeypatch, tmp_path, never_the_real_sources):
    archive = small_cifar()
    state = SimpleNamespace(archive=archive, body=archive, status=200, requests=[])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests.append(self.path)
            self.send_response(state.status)
            self.send_header("Content-Length", str(len(archive)))
            self.end_headers()
            self.wfile.write(state.body)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        checksums = {"cifar-100-binary.tar.gz": f"md5:{hashlib.md5(archive).hexdigest()}"}
        datasets._SOURCES["cifar100"] = datasets._Source(f"http://127.0.0.1:{http.server_port}", checksums)
        monkeypatch.setenv("COGMAP_DATA", str(tmp_path / "data"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield state
        http.shutdown()


def test_cifar_is_downloaded_once_and_unpacked(server):
    datasets.fetch_cifar100()
    cifar = datasets.fetch_cifar100()
    assert server.requests == ["/cifar-100-binary.tar.gz"]
    assert not cifar.is_sample
    assert cifar.classes.tolist() == ["a", "b", "c"]
    np.testing.assert_array_equal(cifar.labels, ROWS[:, 1])
    np.testing.assert_array_equal(cifar.images[4, 1, :, 2], ROWS[4, 2 + 2048 + 32 : 2 + 2048 + 64])


@pytest.mark.parametrize(
    ("fault", "message"), [("changed", "wrong checksum"), ("cut", "Cannot download"), ("gone", "404")]
)
def test_a_failed_download_leaves_no_file(server, tmp_path, fault, message):
    server.body = {"changed": server.archive[::-1], "cut": server.archive[:100]}.get(fault, server.archive)
    server.status = 404 if fault == "gone" else 200
    with pytest.raises(datasets.DownloadError, match=f"{message}.*COGMAP_DATA"):
        datasets.fetch_cifar100()
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []
    server.body, server.status = server.archive, 200
    assert len(datasets.fetch_cifar100().images) == 5


def test_local_files_come_first_and_are_checked(server, tmp_path):
    folder = tmp_path / "data" / "cifar100"
    folder.mkdir(parents=True)
    np.savez(
        folder / "sample.npz", images=np.zeros((2, 32, 32, 3), np.uint8), labels=[0, 1], classes=["a", "b"]
    )
    with pytest.warns(cogmap.CogmapWarning, match="2-image sample"):
        assert datasets.fetch_cifar100().is_sample

    (folder / "cifar-100-binary.tar.gz").write_bytes(server.archive)
    assert not datasets.fetch_cifar100().is_sample

    (folder / "cifar-100-binary.tar.gz").write_bytes(server.archive[:-1])
    with pytest.raises(datasets.DownloadError, match="truncated or changed"):
        datasets.fetch_cifar100()
    assert server.requests == []
    assert not (tmp_path / "cache").exists()


def test_garvert(real_data):
    links = np.loadtxt(real_data("garvert2017/link_distance_7x7.csv"), delimiter=",")
    study = datasets.fetch_garvert2017()
    np.testing.assert_array_equal(study.link_distance.matrix, links)
    correlations = [np.corrcoef(rdm.vector, study.link_distance.vector)[0, 1] for rdm in study.rdms]
    assert np.mean(correlations) == pytest.approx(0.1902, abs=5e-5)
    assert {datasets.fetch_garvert2017(region).adaptation.shape for region in ("roi5", "lofc")} == {
        (23, 3, 7, 7)
    }


def test_kriegeskorte(real_data):
    real_data("kriegeskorte92")
    study = datasets.fetch_kriegeskorte92()
    assert (study.images.shape, len(study.judgements), len(study.models)) == ((92, 175, 175, 3), 16, 8)
    fits = [cogmap.compare_rdms(rdm, study.models["animacy"], method="tau_a") for rdm in study.human_it]
    assert np.mean(fits) == pytest.approx(0.2230, abs=5e-5)


def test_haxby(real_data):
    real_data("haxby2001")
    study = datasets.fetch_haxby2001()
    assert cogmap.load(study.mask).sum() == 530
    assert (np.sum(study.labels == "face"), np.bincount(study.runs).tolist()) == (108, [121] * 12)


def test_sargolini(real_data):
    real_data("sargolini2006")
    cell = datasets.fetch_sargolini2006()
    assert cell.positions.shape == (59710, 2)
    assert np.isfinite(cell.positions).all()
    assert cell.spike_counts.sum() == len(cell.spike_times) == 673
    np.testing.assert_allclose(np.repeat(cell.times, cell.spike_counts), np.sort(cell.spike_times), atol=0.03)

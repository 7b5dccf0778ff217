"""Public data sets, downloaded from their sources on first use, checked and cached.

Files are looked for under the folder that the environment variable COGMAP_DATA names (it is only read),
then in the cache: COGMAP_CACHE, or the system's cache folder. The data belong to the people who collected
them: cite the paper that each result's `citation` gives.
"""

import os
import sys
import tarfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple
from urllib.parse import quote

import numpy as np
import pooch

import cogmap
from cogmap._checks import check_option
from cogmap._errors import CogmapError, warn

if TYPE_CHECKING:
    from cogmap import RDM

__all__ = [
    "Cifar100",
    "DownloadError",
    "Garvert2017",
    "Haxby2001",
    "Kriegeskorte92",
    "Sargolini2006",
    "fetch_cifar100",
    "fetch_garvert2017",
    "fetch_haxby2001",
    "fetch_kriegeskorte92",
    "fetch_sargolini2006",
]


class DownloadError(CogmapError, OSError):
    """A data set's file could not be had whole and unchanged."""


class _Source(NamedTuple):
    url: str  # of the folder
    checksums: dict[str, str]


_GITHUB = "https://raw.githubusercontent.com"
_SOURCES = {
    "cifar100": _Source(
        "https://www.cs.toronto.edu/~kriz",
        {"cifar-100-binary.tar.gz": "md5:03b5dce01913d631647c71ecec9e9cb8"},
    ),
    "garvert2017": _Source(
        f"{_GITHUB}/monagarvert/eLife-2017-data-and-analysis-scripts/925560655c492ecb3c969c7e770dbb5da217c14e",
        {
            "ROI3.mat": "80e5dd079cd0a0b6e0c4f51373c21555b4af182af1b4741554f9b2472d984a58",
            "ROI5.mat": "85b75b4896885abc4e6fb470cc2f72c4a4d49ff65473eb640793832bd75f65c0",
            "lOFC.mat": "76b7e969ca98995aebb26491613172df8b2cfff2cba7911dd2a77c27774aa76e",
        },
    ),
    "kriegeskorte92": _Source(
        f"{_GITHUB}/rsagroup/rsatoolbox/f1f83cadb7243492a1aae7460466e0f0140b20ac/demos/92imageData",
        {
            "92_behavRDMs.mat": "7a8e118c144c3840adeeeef6ea0706a0be2b3e80df719af15fbb56fc62562f5f",
            "92_brainRDMs.mat": "1743f90a15e895798a94318649e80e1123a7e5943a1703fa1dd7c31ea5780b7c",
            "92_modelRDMs.mat": "e1d2b58bb2f9508bc13da4c81b94d1ab07823b25ed30b9563bd9d6d730c2a00a",
            "Kriegeskorte_Neuron2008_supplementalData.mat": (
                "06f21214399a5d43dc264eed19a7f4b8daf11c8622a59eec3e106064ce5e3504"
            ),
        },
    ),
    "haxby2001": _Source(
        f"{_GITHUB}/PyMVPA/PyMVPA/20f0335f98bbb59a0e11bc0b7a469edf8681a9a1/mvpa2/data",
        {
            "attributes_literal.txt": "7769f235e93d3157ef7bd1102abfaf3bc058ad9ca28e89dc60b8e47f473207c3",
            "bold.nii.gz": "cbbd4d07803caaa9f77381af24e790cf77058664a128bd514a4c1668eefb92d7",
            "mask.nii.gz": "8d879d35aaeee3afddfb69a7e1b8dd2b3be446671452d7e841dc6588845f2877",
        },
    ),
    "sargolini2006": _Source(
        f"{_GITHUB}/ModelDBRepository/144006/d0ad68f30084907c6eaee0e6e0f801f17cb2fe9a/data",
        {"11207-21060501+02_t6c1.mat": "1dcd142d84f74c85ea6ba3dbd56d7f46fc713c21b69b1fb84e479cb1e63d4030"},
    ),
}
_CIFAR_ARCHIVE = "cifar-100-binary.tar.gz"
_GARVERT_FILES = {"roi3": "ROI3.mat", "roi5": "ROI5.mat", "lofc": "lOFC.mat"}
# The upper triangle for the 7 objects shown in the scanner. Paths may pass through the graph's other objects.
_GARVERT_LINK_DISTANCES = (1, 1, 2, 2, 3, 3, 1, 2, 2, 3, 3, 1, 1, 2, 2, 2, 1, 2, 2, 1, 2)


@dataclass(frozen=True, eq=False)
class Cifar100:
    """`images` (n, 32, 32, 3) uint8, `labels` (n,) and the names of the 100 `classes`.

    n is 60,000 (training images, then test images), or 5,000 if `is_sample`.
    """

    images: np.ndarray = field(repr=False)
    labels: np.ndarray = field(repr=False)
    classes: np.ndarray = field(repr=False)
    is_sample: bool
    citation: ClassVar[str] = "Krizhevsky 2009, Learning multiple layers of features from tiny images"


@dataclass(frozen=True, eq=False)
class Garvert2017:
    """fMRI adaptation between 7 objects on a graph, in one `region`.

    `adaptation` is 23 subjects x 3 runs x previous object x current object; larger is less similar, and the
    diagonal means nothing. `rdms` has one RDM per subject, with runs and the two orders averaged.
    `link_distance` counts the links between objects.
    """

    region: str
    adaptation: np.ndarray = field(repr=False)
    rdms: "list[RDM]" = field(repr=False)
    link_distance: "RDM" = field(repr=False)
    citation: ClassVar[str] = "Garvert, Dolan & Behrens 2017, eLife 6:e17086"


@dataclass(frozen=True, eq=False, repr=False)
class Kriegeskorte92:
    """92 `images` (92, 175, 175, 3) uint8, their `categories`, and RDMs over them.

    `human_it` has one RDM for each of 4 subjects, the mean of the two in `human_it_scans`. `judgements` has
    16 people's dissimilarity judgements, and `models` 8 RDMs by name.
    """

    images: np.ndarray
    categories: np.ndarray
    human_it: "list[RDM]"
    human_it_scans: "list[list[RDM]]"
    judgements: "list[RDM]"
    models: "dict[str, RDM]"
    citation: ClassVar[str] = "Kriegeskorte et al. 2008, Neuron"


@dataclass(frozen=True, eq=False)
class Haxby2001:
    """One slice of one subject: the NIfTI files `bold` (40 x 20 x 1 x 1452) and `mask` (530 voxels), each
    volume's `labels` (8 categories and "rest") and `runs` (0 to 11), and the repetition time in seconds."""

    bold: Path
    mask: Path
    labels: np.ndarray = field(repr=False)
    runs: np.ndarray = field(repr=False)
    t_r: float = 2.5
    citation: ClassVar[str] = "Haxby et al. 2001, Science"


@dataclass(frozen=True, eq=False, repr=False)
class Sargolini2006:
    """One rat's grid cell: sample `times` (n,) in s, `positions` (n, 2) in cm, `spike_counts` (n,) and the
    `spike_times`. Samples at which the tracker lost the rat are left out."""

    times: np.ndarray
    positions: np.ndarray
    spike_counts: np.ndarray
    spike_times: np.ndarray
    citation: ClassVar[str] = "Sargolini et al. 2006, Science"


def fetch_cifar100() -> Cifar100:
    """CIFAR-100's 60,000 images, a download of about 170 MB.

    If COGMAP_DATA holds `cifar100/sample.npz` and the full set is nowhere on this machine, that sample of
    5,000 images is returned instead, with a warning and `is_sample=True`.
    """
    sample = _local("cifar100", "sample.npz")
    cached = _cache() / "cifar100" / _CIFAR_ARCHIVE
    if sample and not _local("cifar100", _CIFAR_ARCHIVE) and not cached.exists():
        images, labels, classes = (
            cogmap.load(sample, variable=name) for name in ("images", "labels", "classes")
        )
        warn(f"Using the {len(images):,}-image sample of CIFAR-100 in {sample}, not the full set of 60,000.")
        return Cifar100(images, labels.astype(np.int64), classes, is_sample=True)

    with tarfile.open(_fetch("cifar100", _CIFAR_ARCHIVE)) as archive:
        files = {
            Path(member.name).name: file.read() for member in archive if (file := archive.extractfile(member))
        }
    # A row is the coarse label, the fine label, then the red, green and blue planes.
    rows = np.frombuffer(files.pop("train.bin") + files.pop("test.bin"), np.uint8).reshape(
        -1, 2 + 3 * 32 * 32
    )
    images = np.ascontiguousarray(rows[:, 2:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1))
    classes = np.array(files["fine_label_names.txt"].decode().split())
    return Cifar100(images, rows[:, 1].astype(np.int64), classes, is_sample=False)


def fetch_garvert2017(region: str = "roi3") -> Garvert2017:
    """Human fMRI adaptation on an abstract graph.

    `region` is "roi3" (entorhinal, around an independent coordinate), "roi5" (entorhinal, anatomical) or
    "lofc" (orbitofrontal).
    """
    check_option(region, "region", _GARVERT_FILES)
    adaptation = cogmap.load(_fetch("garvert2017", _GARVERT_FILES[region]), variable=region)
    means = adaptation.mean(axis=1)
    rows, columns = np.triu_indices(7, k=1)
    rdms = [cogmap.RDM(pairs) for pairs in (means[:, rows, columns] + means[:, columns, rows]) / 2]
    return Garvert2017(region, adaptation, rdms, cogmap.RDM(_GARVERT_LINK_DISTANCES))


def fetch_kriegeskorte92() -> Kriegeskorte92:
    """Human inferior temporal cortex, similarity judgements and models, over the same 92 images."""
    from scipy.io import loadmat

    def read(name: str, variable: str) -> Any:
        return loadmat(_fetch("kriegeskorte92", name), squeeze_me=True, variable_names=[variable])[variable]

    def as_rdm(struct: np.void) -> "RDM":
        return cogmap.RDM(struct["RDM"][np.triu_indices(92, k=1)].astype(np.float64))

    stimuli = read("Kriegeskorte_Neuron2008_supplementalData.mat", "stimuli_92objs")
    scans = [[as_rdm(scan) for scan in subject] for subject in read("92_brainRDMs.mat", "RDMs")]
    return Kriegeskorte92(
        images=np.stack(stimuli["image"]),
        categories=stimuli["category"].astype(str),
        human_it=[cogmap.RDM((first.vector + second.vector) / 2) for first, second in scans],
        human_it_scans=scans,
        judgements=[as_rdm(person) for person in read("92_behavRDMs.mat", "rdms_behav_92")],
        models={model["name"]: as_rdm(model) for model in read("92_modelRDMs.mat", "Models")},
    )


def fetch_haxby2001() -> Haxby2001:
    """One slice of BOLD from a subject who saw faces, houses and six other categories."""
    labels, runs = np.loadtxt(_fetch("haxby2001", "attributes_literal.txt"), dtype=str, unpack=True)
    bold, mask = _fetch("haxby2001", "bold.nii.gz"), _fetch("haxby2001", "mask.nii.gz")
    return Haxby2001(bold, mask, labels, runs.astype(np.int64))


def fetch_sargolini2006() -> Sargolini2006:
    """One entorhinal grid cell of a rat foraging in a box."""
    path = _fetch("sargolini2006", "11207-21060501+02_t6c1.mat")
    times, x, y, spike_times = (cogmap.load(path, variable=name) for name in ("t", "x1", "y1", "ts"))
    nearest_sample = np.searchsorted((times[:-1] + times[1:]) / 2, spike_times)
    counts = np.bincount(nearest_sample, minlength=len(times))
    tracked = np.isfinite(x) & np.isfinite(y)
    return Sargolini2006(times[tracked], np.column_stack([x, y])[tracked], counts[tracked], spike_times)


def _cache() -> Path:
    return Path(os.environ.get("COGMAP_CACHE") or pooch.os_cache("cogmap")).expanduser()


def _local(dataset: str, name: str) -> Path | None:
    folder = os.environ.get("COGMAP_DATA")
    path = Path(folder).expanduser().absolute() / dataset / name if folder else None
    return path if path and path.is_file() else None


def _fetch(dataset: str, name: str) -> Path:
    """The path of a file whose checksum is right, downloaded if need be."""
    source = _SOURCES[dataset]
    url, checksum = f"{source.url}/{quote(name)}", source.checksums[name]
    if local := _local(dataset, name):
        algorithm, _, digest = checksum.rpartition(":")
        if pooch.file_hash(str(local), algorithm or "sha256") != digest:
            raise DownloadError(
                f"{local} is truncated or changed: its checksum is not that of {url}. Replace or remove it."
            )
        return local
    by_hand = f"You can also save it yourself as {dataset}/{name} in a folder that COGMAP_DATA names."
    try:
        return Path(pooch.retrieve(url, checksum, name, _cache() / dataset, downloader=_download))
    except ValueError as error:
        raise DownloadError(
            f"The download of {url} has the wrong checksum and was discarded. {by_hand}"
        ) from error
    except OSError as error:
        raise DownloadError(f"Cannot download {url} to {_cache() / dataset}: {error}. {by_hand}") from error


class _Progress:
    """The part of a tqdm bar that pooch calls, drawn with the project's own bar."""

    def __init__(self, bar: Any, name: str) -> None:
        self._bar, self._task = bar, bar.add_task(f"{name} (kB)")
        self._done = self.total = 0

    def update(self, n_bytes: int) -> None:
        self._done += n_bytes
        self._bar.update(self._task, completed=min(self._done, self.total) // 1000, total=self.total // 1000)

    def reset(self) -> None:
        """pooch resets and refills its bar at the end, which would print the progress twice."""

    def close(self) -> None:
        """The `with` block closes the bar."""


def _download(url: str, output_file: str, _: Any) -> None:
    from cogmap._command import progress_bar

    with progress_bar(show=sys.stderr.isatty()) as bar:
        progress: Any = _Progress(bar, url.rpartition("/")[2])
        pooch.HTTPDownloader(progressbar=progress, chunk_size=1 << 16, timeout=60)(url, output_file, None)

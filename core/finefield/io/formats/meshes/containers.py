"""The HDF5 files that hold several formats' numbers, checked before VTK opens them."""

from pathlib import Path

from finefield.errors import FinefieldError
from finefield.io.formats.hdf5_size import check_length
from finefield.io.formats.source import Source


def check_hdf5(source: Source, copy: Path) -> None:
    """Refuse a file that would unpack past the limit, reaches into another file, or is longer than it says."""
    import h5py

    size = 0

    def outside(name: str, link: object) -> str | None:
        nonlocal size
        if isinstance(link, h5py.HardLink) and isinstance(item := file[name], h5py.Dataset):
            size += item.nbytes
            reaches = item.external or (item.is_virtual and any(v.file_name != "." for v in item.virtual_sources()))
            return name if reaches else None
        return name if isinstance(link, h5py.ExternalLink) else None

    with h5py.File(copy) as file:
        if name := file.visititems_links(outside):
            raise linked(source, name)
    source.check_unpacked(size)
    with copy.open("rb") as stream:
        check_length(source, stream)


def linked(source: Source, name: str) -> FinefieldError:
    return source.error(f"{name!r} is a link to another file, and links are not followed. Save it all in one file.")

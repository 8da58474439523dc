"""Write files in the layouts that the readers take, and small sets to put in them."""

import h5py
import numpy as np
import scipy.io
import scipy.sparse


def small_set(n=12, image_width=5, text_width=4, seed=0):
    """Return distinct picture features, 0/1 tags, and one-hot labels of three classes."""
    generator = np.random.default_rng(seed)
    image = generator.normal(size=(n, image_width))
    text = (generator.random((n, text_width)) < 0.4).astype(float)
    return image, text, np.eye(3)[np.arange(n) % 3]


def dense(matrix):
    return matrix.toarray() if scipy.sparse.issparse(matrix) else matrix


def assert_holds(data, image, text, labels):
    for found, expected in ((data.image, image), (data.text, text), (data.labels, labels)):
        assert (found is None) == (expected is None)
        assert np.shape(found) == np.shape(expected)
        np.testing.assert_array_equal(dense(found), dense(expected))


def write_v5(path, variables, compress=False):
    """A list stands for a cell array and a dict for a struct, here and in `write_v73`."""

    def convert(value):
        if not isinstance(value, list):
            return value
        cell = np.empty((1, len(value)), object)
        for index, entry in enumerate(value):
            cell[0, index] = entry
        return cell

    converted = {name: convert(value) for name, value in variables.items()}
    scipy.io.savemat(path, converted, do_compression=compress, oned_as="column")
    return path


def write_v7(path, variables):
    return write_v5(path, variables, compress=True)


def write_v73(path, variables, **options):
    """Write as MATLAB does: axes reversed, a class on each node, and a header before the HDF5."""

    def write(group, name, value):
        if isinstance(value, dict):
            node, kind = group.create_group(name), "struct"
            for field, entry in value.items():
                write(node, field, entry)
        elif isinstance(value, list):
            pool = group.file.require_group("#refs#")
            references = [[write(pool, str(len(pool)), entry).ref] for entry in value]
            node, kind = group.create_dataset(name, data=references, dtype=h5py.ref_dtype), "cell"
        elif isinstance(value, str):
            node = group.create_dataset(name, data=np.array([list(map(ord, value))], "u2").T)
            kind = "char"
        elif scipy.sparse.issparse(value):
            node, kind, value = group.create_group(name), "double", value.tocsc()
            node.attrs["MATLAB_sparse"] = np.uint64(value.shape[0])
            node["jc"] = value.indptr.astype("u8")
            if value.nnz:
                node["data"], node["ir"] = value.data, value.indices.astype("u8")
        else:
            value = value[:, None] if value.ndim == 1 else value
            node, kind = group.create_dataset(name, data=value.T, **options), "double"
        node.attrs["MATLAB_class"] = np.bytes_(kind)
        return node

    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            write(file, name, value)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    return path


def write_hdf5(path, variables, **options):
    with h5py.File(path, "w") as file:
        for name, value in variables.items():
            file.create_dataset(name, data=value, **options)
    return path


def write_vecs(path, matrix, length_type="<u2", value_type="<u2"):
    length = np.array(matrix.shape[1], length_type).tobytes()
    path.write_bytes(b"".join(length + row.astype(value_type).tobytes() for row in matrix))
    return path


def write_files(folder, files):
    """Write text or bytes under each relative name."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder

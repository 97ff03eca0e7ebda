"""Why each reader of our own exists. When one of these fails, the library can take over."""

import io

import numpy as np
import pypcd4
import pytest
import trimesh
from scans.samples import CLOUDS, MESHES, POINTS, TRIANGLES, lines

from nasion import NasionError, read_scan


def by_trimesh(path):
    return trimesh.load(path, process=False, maintain_order=True, skip_materials=True)


@pytest.mark.parametrize("name", ["little.ply", "a.off"])
def test_trimesh_cannot_read_mixed_polygons(save, name):
    path = save(name, MESHES[name])
    np.testing.assert_array_equal(read_scan(path).triangles, TRIANGLES)
    with pytest.raises((ValueError, TypeError)):
        by_trimesh(path)


def test_trimesh_takes_a_truncated_off_for_a_smaller_mesh(save):
    faces = lines([3, *triangle] for triangle in TRIANGLES[:9])
    path = save("a.off", f"OFF\n{len(POINTS)} {len(TRIANGLES)} 0\n{lines(POINTS)}{faces}")
    assert len(by_trimesh(path).faces) == 9
    with pytest.raises(NasionError, match="truncated"):
        read_scan(path)


def test_trimesh_misplaces_the_relative_indices_of_an_obj(save):
    text = "".join(lines(POINTS[t], prefix="v ") + "f -3 -2 -1\n" for t in TRIANGLES)
    scan = read_scan(path := save("a.obj", text))
    np.testing.assert_array_equal(scan.points[scan.triangles], POINTS[TRIANGLES])
    assert not np.array_equal(by_trimesh(path).triangles, POINTS[TRIANGLES])


def test_trimesh_misreads_decimal_commas(save):
    path = save("a.xyz", "1,5 2,5 3,5\n" * 4)
    assert read_scan(path).points[0].tolist() == [1.5, 2.5, 3.5]
    assert by_trimesh(path).vertices[0].tolist() == [1, 5, 2]


def test_pypcd4_misses_a_truncation_and_refuses_tabs(save):
    header, body = CLOUDS["text.pcd"].split(b"DATA ascii\n")
    cut, tabbed = (
        header + b"DATA ascii\n" + rows
        for rows in (b"".join(body.splitlines(True)[:9]), body.replace(b" ", b"\t"))
    )
    assert len(pypcd4.PointCloud.from_fileobj(io.BytesIO(cut)).pc_data) == 9
    with pytest.raises(ValueError):
        pypcd4.PointCloud.from_fileobj(io.BytesIO(tabbed))
    with pytest.raises(NasionError, match="truncated"):
        read_scan(save("a.pcd", cut))
    np.testing.assert_array_equal(read_scan(save("a.pcd", tabbed)).points, POINTS)

"""Parts of a very large image, for the editor."""

from fastapi import APIRouter, HTTPException, Response

from twoclicks_core.tiles import grids, tile
from twoclicks_server.deps import BlobsDep, MemberImage
from twoclicks_server.file_responses import JpegResponse, jpeg

router = APIRouter(tags=["images"])


@router.get("/images/{image_id}/tiles/{level}/{column}/{row}", response_class=JpegResponse)
def get_tile(image: MemberImage, level: int, column: int, row: int, blobs: BlobsDep) -> Response:
    """1024 pixels square of the upright image halved `level` times, and 8 more towards each neighbour."""
    size = image.width, image.height
    levels = grids(size)
    columns, rows = levels[level] if 0 <= level < len(levels) else (0, 0)
    if not (0 <= column < columns and 0 <= row < rows):
        shapes = ", ".join(f"{across} x {down}" for across, down in levels)
        raise HTTPException(404, f"There is no such tile. Count from 0: its levels have {shapes} tiles.")
    return jpeg(tile(blobs, image.digest, size, level, column, row))

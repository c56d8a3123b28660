from pathlib import Path
from typing import Any

import pandas as pd

from ..model.feed import as_feed


def read_feed(path: Any, name: str | None = None, **options: Any) -> pd.DataFrame:
    return as_feed(pd.read_csv(path), name or Path(path).stem, **options)

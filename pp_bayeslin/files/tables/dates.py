"""Dates as people write them, with no guess between the day and the month."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"(,?[ T]+[0-9]{1,2}:[0-9]{2}[0-9:.]* ?([ap]m)? ?(z|utc|[-+][0-9:]{2,5})?)?"
_YEAR_FIRST = r"[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}|[12][0-9]{3}-(0[1-9]|1[0-2])"
_YEAR_LAST = r"([0-9]{1,2})([-/.])([0-9]{1,2})[-/.]([0-9]{4}|[0-9]{2})"
_NAMED = rf"[0-9]{{1,2}}[- ]{_MONTH}[- ]([0-9]{{4}}|[0-9]{{2}})|{_MONTH} ([0-9]{{1,2}},? )?[0-9]{{4}}"
DATE = rf"(?i)^({_YEAR_FIRST}|{_YEAR_LAST}|{_NAMED}){_TIME}$"
SHORT_YEAR = rf"(?i)^([0-9]{{1,2}}[-/.][0-9]{{1,2}}[-/.]|[0-9]{{1,2}}[- ]{_MONTH}[- ])[0-9]{{2}}\b"
#: Two digits stand for 1969 to 2068, as in strptime. From here on, the century before is at least as likely.
DOUBTFUL_FROM = np.datetime64("2050-01-01")
#: Formats that labels, codes and quantities have too, so that they are read as dates only on request.
LOOKALIKES = {
    "%b-%y": r"[a-z]{3}-\d\d",
    "%b %y": r"[a-z]{3} \d\d",
    "%b-%Y": r"[a-z]{3}-\d{4}",
    "%Y-%b": r"\d{4}-[a-z]{3}",
    "%m/%Y": r"\d\d?/\d{4}",
    "%m-%Y": r"\d\d?-\d{4}",
    "%m.%Y": r"\d\d\.\d{4}",
    "%Y/%m": r"\d{4}/\d\d?",
    "%YM%m": r"\d{4}M\d\d?",
    "%Y%m": r"\d{6}",
    "%Y%m%d": r"\d{8}",
}
#: A number outside these years is not taken for a date, though its digits may spell one.
_PLAUSIBLE = np.datetime64("1800-01-01"), np.datetime64("2100-12-31")


def _parsed(cells: pd.Series, form: str) -> pd.Series:
    return pd.to_datetime(cells, format=form, errors="coerce", utc=True).dt.tz_localize(None).dt.as_unit("us")


def is_format(form: str) -> bool:
    try:
        _parsed(pd.Series(["?"]), form)
    except (ValueError, re.error):
        return False
    return bool(re.search("%[yY]", form) and re.search("%[mbBj]", form))


def in_format(text: pd.Series, form: str) -> np.ndarray:
    """Times in UTC, or NaT for what is not written in this format of strptime's."""
    dates = _parsed(text.where(text.str.contains(r"\d", na=False)), form)  # pandas reads 'today' in any format
    number = text.str.fullmatch(r"\d+\.?\d*", na=False)
    if number.any():  # strptime would take 195811 for 1958-1-1
        dates = dates.where(~number | ((dates.dt.strftime(form) == text) & dates.between(*_PLAUSIBLE)))
    return dates.to_numpy()


def format_of(text: pd.Series, forms: Iterable[str], share: float) -> str | None:
    """The first of the formats that this share of the cells is in."""
    return next((form for form in forms if np.mean(~np.isnat(in_format(text, form))) >= share), None)


def date_order(text: pd.Series) -> str | None:
    """'day-first', 'month-first' or 'ambiguous' for dates such as 01/02/2024; None if there are none."""
    parts = text.str.extract(rf"^{_YEAR_LAST}(?![0-9])").dropna()
    if parts.empty:
        return None
    first, second = parts[0].astype(int), parts[2].astype(int)
    if ((parts[1] == "-") & (parts[3].str.len() == 2) & (second <= 12) & parts[3].astype(int).between(1, 31)).all():
        return "ambiguous"  # 24-03-14 may start with its year
    if (first > 12).any() or (second > 12).any():
        return "day-first" if (first > 12).sum() >= (second > 12).sum() else "month-first"
    return "day-first" if (parts[1] == ".").all() else None if (first == second).all() else "ambiguous"


def _in_full(year: str) -> str:
    return year if len(year) == 4 else ("19" if year >= "69" else "20") + year


def to_dates(text: pd.Series, order: str | None) -> np.ndarray:
    """Times in UTC, or NaT for what is not a date. A time with no offset is taken as it stands."""

    def year_first(match: re.Match[str]) -> str:
        day, month = (match[3], match[1]) if order == "month-first" else (match[1], match[3])
        return f"{_in_full(match[4])}-{month:0>2}-{day:0>2}"

    pattern = re.compile(DATE)
    text = text.where([isinstance(cell, str) and pattern.match(cell) is not None for cell in text], None)
    # Rewritten by rule, because pandas swaps the day and the month of a cell that does not fit the order asked for.
    text = text.str.replace(rf"^{_YEAR_LAST}(?![0-9])", year_first, regex=True)
    # Left to pandas, the century of 14-Mar-70 would depend on today's date.
    named = r"^([0-9]{1,2}[- ][A-Za-z.]+[- ])([0-9]{2})\b"
    text = text.str.replace(named, lambda match: match[1] + _in_full(match[2]), regex=True)
    dates = _parsed(text, "ISO8601")
    rest = dates.isna() & text.notna() & text.str.contains(r"(?i)[a-su-y]", na=False)
    return (dates.where(~rest, _parsed(text[rest], "mixed")) if rest.any() else dates).to_numpy()

"""Real ISO records from pycountry and city names from faker, loaded once a process."""

import gettext
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from typing import Any

from msgspec import Struct

from simulator.core.handbooks import Kind

_TRANSLATIONS = ("ru", "uk", "de", "ja", "zh_CN")
_CITY_LOCALES = (
    *("en_US", "de_DE", "pl_PL", "ru_RU", "uk_UA", "el_GR", "hy_AM", "ka_GE"),
    *("he_IL", "fa_IR", "hi_IN", "th_TH", "ja_JP", "zh_CN", "ko_KR"),
)
_CITIES_A_LOCALE = 200

Names = tuple[str, ...]  # the ISO name, then its translations


class CatalogueEntry(Struct, frozen=True):
    names: Names
    fields: dict[str, str | None]
    # Of a country only:
    regions: tuple[Names, ...] = ()
    cities: tuple[str, ...] = ()
    time_zone: str | None = None


@cache
def catalogue() -> dict[Kind, list[CatalogueEntry]]:
    """No two entries of a handbook share a code."""
    # Imported late: it takes half a second, and scenarios without generated traffic never need it.
    import pycountry
    from faker.providers import currency, date_time

    def names_in(domain: str) -> Callable[[str], Names]:
        books = [gettext.translation(domain, pycountry.LOCALES_DIR, [code]) for code in _TRANSLATIONS]
        return lambda name: tuple(dict.fromkeys([name, *(book.gettext(name) for book in books)]))

    country_names, region_names = names_in("iso3166-1"), names_in("iso3166-2")
    currency_names, language_names = names_in("iso4217"), names_in("iso639-3")
    subdivisions: Any = pycountry.subdivisions
    regions = defaultdict(list)
    for region in sorted(subdivisions, key=lambda region: region.code):
        regions[region.country_code].append(region_names(region.name))
    zones = {country.alpha_2_code: country.timezones[0] for country in date_time.Provider.countries}
    cities = {locale[-2:]: _city_names(locale) for locale in _CITY_LOCALES}
    pools = list(cities.values())
    symbols = currency.Provider.currency_symbols
    return {
        "country": [
            CatalogueEntry(
                country_names(it.name),
                {"Alpha2": it.alpha_2, "Alpha3": it.alpha_3, "Numeric": it.numeric},
                tuple(regions[it.alpha_2]),
                cities.get(it.alpha_2, pools[index % len(pools)]),
                zones.get(it.alpha_2),
            )
            for index, it in enumerate(pycountry.countries)
        ],
        "currency": [
            CatalogueEntry(
                currency_names(it.name),
                {"Code": it.alpha_3, "Numeric": it.numeric, "Symbol": symbols.get(it.alpha_3)},
            )
            for it in pycountry.currencies
        ],
        "language": [
            CatalogueEntry(language_names(it.name), {"Alpha2": it.alpha_2, "Alpha3": it.alpha_3})
            for it in pycountry.languages
            if hasattr(it, "alpha_2")
        ],
    }


def _city_names(locale: str) -> tuple[str, ...]:
    from faker import Faker

    fake = Faker(locale, providers=["faker.providers.address", "faker.providers.person"])
    fake.seed_instance(0)
    return tuple(dict.fromkeys(fake.city().strip() for _ in range(_CITIES_A_LOCALE)))

"""`init` finds a team's own fields in a dump."""

import tomllib
from datetime import timedelta
from pathlib import Path

import pycountry

from simulator.target import load_contract
from tests.strangers import START, dump, message, uuid


def messages():
    for n, country in enumerate(list(pycountry.countries)[:12]):
        at = (START + timedelta(minutes=n)).isoformat()
        ours = {"id": uuid(n), "name": country.name, "alpha2": country.alpha_2, "alpha3": country.alpha_3}
        ours["numeric"] = country.numeric
        own = {"population": n * 7000, "vat": [None, 7.5, 20][n % 3], "in_eu": [True, None, False][n % 3]}
        own |= {"status": ["member", "observer"][n % 2], "phone_code": 30 + n}
        motto = f"Motto {n}" if n % 4 else None
        talent = {"event_id": uuid(100 + n), "created_at": at, "source": "hr"}
        yield message(
            "hr.countries", uuid(n), talent | {"data": ours | own | {"motto": motto, "editor": f"Ann {n}"}}
        )
        row = ours | own | {"slogan": motto, "is_archived": False, "last_event_at": at}
        yield message("pin.handbook.countries.v1", uuid(n), {"source": "hr", "data": row})


def test_what_comes_in_and_goes_out_again_is_drafted_as_a_slot(cli):
    done = cli(f"init {dump(Path('dump.jsonl'), messages())}")
    text = Path("target.toml").read_text()
    assert done.code == 0, done.out + done.err + text
    assert tomllib.loads(text)["messages"]["slots"] == {
        "country": {
            "Population": {"type": "integer", "required": True},
            "Vat": {"type": "decimal"},
            "InEu": {"type": "boolean"},
            "Status": {"type": "text", "required": True, "values": ["member", "observer"]},
            "PhoneCode": {"type": "integer", "required": True, "unique": True},
            "Motto": {"type": "text"},
        }
    }, text
    assert '"slogan": "<Motto>"' in text
    assert "#country.Alpha3 = { required = true }" in text
    assert "phone_code, motto, is_archived" in text
    assert "Motto" in load_contract("target.toml").contract.handbooks.own["country"]

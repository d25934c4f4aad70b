"""A made-up tea catalogue, over twelve monthly releases."""

import json

COUNTRIES = {"CN": "China", "IN": "India", "JP": "Japan", "LK": "Sri Lanka", "TW": "Taiwan"}
TEAS = {
    "black": "Assam:IN Keemun:CN Uva:LK Darjeeling:IN Dianhong:CN Nilgiri:IN Dimbula:LK Lapsang:CN Kandy:LK",
    "green": "Sencha:JP Longjing:CN Gyokuro:JP Biluochun:CN Hojicha:JP Genmaicha:JP Maofeng:CN Kukicha:JP",
    "oolong": "Tieguanyin:CN Dongding:TW Alishan:TW Dahongpao:CN Baozhong:TW Shuixian:CN Lishan:TW",
}
ARRIVALS = [9, 2, 1, 0, 3, 1, 0, 2, 1, 3, 1, 1]


def releases():
    listed = [
        (rank, kind, *entry.split(":")) for kind in TEAS for rank, entry in enumerate(TEAS[kind].split())
    ]
    waiting, on_sale = sorted(listed), []
    for month, arrivals in enumerate(ARRIVALS, 1):
        date = f"2026-{month:02}-05"
        for number, (kind, tea) in enumerate(on_sale):
            if (number + month) % 7 == 0:
                tea["price"] = f"{float(tea['price']) + 0.4:.2f}"
            if (number * 3 + month) % 13 == 0:
                tea["brewing"]["seconds"] += 15 if kind == "green" else 30
                tea["tins_g"] = [*tea["tins_g"][:2], 250]
        if month % 4 == 0:
            del on_sale[month // 2]
        for rank, kind, name, origin in waiting[:arrivals]:
            brewing = {"celsius": {"black": 95, "green": 75, "oolong": 90}[kind], "seconds": 120}
            details = {"origin": origin, "price": f"{6.5 + rank:.2f}", "added": date, "brewing": brewing}
            on_sale.append((kind, {"sku": name.lower(), "name": name, **details, "tins_g": [50, 100]}))
        del waiting[:arrivals]
        files = {
            f"teas/{kind}.json": json.dumps([tea for k, tea in on_sale if k == kind], indent=2)
            for kind in TEAS
        }
        rows = [
            f"{code},{name},{3.2 if month > 6 and code == 'CN' else 0}\n" for code, name in COUNTRIES.items()
        ]
        yield f"v1.{month - 1}.0", date, files | {"countries.csv": "code,name,duty_percent\n" + "".join(rows)}

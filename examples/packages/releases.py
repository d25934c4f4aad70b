"""A made-up package registry, over two releases."""


def package(name, versions, **requires):
    dependencies = "".join(f'{other} = "{constraint}"\n' for other, constraint in requires.items())
    rows = "".join(f"{version},2026-0{month}-01\n" for month, version in enumerate(versions, 1))
    return {
        f"{name}/package.toml": f'description = "The {name} package"\n\n[dependencies]\n{dependencies}',
        f"{name}/versions.csv": f"version,released\n{rows}",
    }


def releases():
    sockets = package("sockets", ["1.0"])
    web = package("web", ["1.0"], http=">=1", legacy=">=0.9")
    yield (
        "v1",
        "2026-01-05",
        web | package("http", ["1.0"], sockets=">=1") | sockets | package("legacy", ["0.9"]),
    )
    web = package("web", ["1.0", "2.0"], http=">=1.1")
    http = package("http", ["1.0", "1.1"], tls=">=1")
    yield "v2", "2026-02-05", web | http | package("tls", ["1.0"], sockets=">=1") | sockets

def put(storage, name, data):
    file = storage.create(name)
    try:
        file.write(data)
        file.commit()
    finally:
        file.discard()


def read(storage, name, start=0, length=1 << 40):
    return b"".join(storage.read(name, start, length))

from tagledger.extractor.mapping.parsed import Parsed
from tagledger.extractor.readers.waiting import BYTES_IN_MEMORY, WaitingRoom


def test_a_file_that_waits_on_disk_never_gives_the_records_of_one_that_was_freed(tmp_path):
    room = WaitingRoom(tmp_path)
    for number in range(20):
        records = {f"id{number}": b"{}"}
        assert dict(room.admit(Parsed(records=records), BYTES_IN_MEMORY + 1).records) == records

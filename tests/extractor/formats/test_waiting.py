from tagledger.extractor.mapping.parsed import ParsedFile
from tagledger.extractor.readers.waiting import BYTES_IN_MEMORY, RecordBuffer


def test_a_file_that_waits_on_disk_never_gives_the_records_of_one_that_was_freed(tmp_path):
    room = RecordBuffer(tmp_path)
    files = [ParsedFile(records={f"id{number}": b"{}"}) for number in range(200)]
    seen = [list(room.admit(file, BYTES_IN_MEMORY + 1).records) for file in files]
    assert seen == [list(file.records) for file in files]

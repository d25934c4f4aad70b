"""A source's `allowed_signers`: taking only the revisions that those SSH keys signed."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from msgspec import structs

from ...shared.errors import RefusedError, UsageError
from ...shared.log.signing import PUBLIC_KEY, key_lines, require_ssh_keygen
from ...shared.text import a_few, counted
from ..route import Route
from ..trees import Commit
from .mirror import TAGS, Mirror, Refs
from .runner import GitError


class Signers:
    def __init__(self, mirror: Mirror, file: Path) -> None:
        self._mirror = mirror
        self._file = file
        self._lines: list[str] = []
        for number, line in key_lines(file, "`allowed_signers`"):
            if not PUBLIC_KEY.search(line):
                raise UsageError(f"{file}:{number}: this is no SSH public key. Mend or remove the line.")
            # git's format starts each line with whose key it is, which a .pub file lacks.
            self._lines.append(f"signer {line}" if PUBLIC_KEY.match(line) else line)

    def require_tags(self, route: Route, refs: Refs) -> None:
        """Those that the log has too: a tag can be made again with another message, and is read again."""
        tags = {tag.name: refs[TAGS + tag.name] for tag in (*route.behind, *route.ahead)}
        with self._mirror.git.objects() as objects:
            contents = dict(zip(tags, objects.read([*tags.values()]), strict=True))
        # Anyone can push an old signed tag under a newer name.
        likely = {
            name: tags[name]
            for name, content in contents.items()
            if content.split(b"\n")[2:3] == [b"tag " + name.encode()] and b"SSH SIGNATURE" in content
        }
        if not self._are_signed(*likely.values()):
            likely = {name: tag_id for name, tag_id in likely.items() if self._are_signed(tag_id)}
        refused = [name for name in tags if name not in likely]
        if refused:
            raise RefusedError(
                f"No key in {self._file} signed {counted(len(refused), 'tag')} ({a_few(refused)}), so the "
                "state stays. Sign or delete them, leave them out with `tags` or `since`, or add the key."
            )

    def signed_commits(self, route: Route) -> Route:
        """A commit can't be deleted as a tag can, so a signed one on top of it lets the source go on."""
        ahead = self._signed(route.ahead)
        if route.ahead and route.newest not in ahead:
            raise RefusedError(
                f"No key in {self._file} signed its newest commit {route.newest.id[:10]}, so the state "
                "stays. Review it and push a signed commit on top, or add the signer's key."
            )
        taken = set(ahead)
        if skipped := [commit.id[:10] for commit in route.ahead if commit not in taken]:
            route.notes.append(
                f"left out {counted(len(skipped), 'commit')} that no allowed key signed ({a_few(skipped)})"
            )

        def earlier_commits() -> list[Commit]:
            earlier = route.earlier_commits()
            kept = {route.base, *self._signed(earlier)}
            return [commit for commit in earlier if commit in kept]

        return structs.replace(route, ahead=ahead, earlier_commits=earlier_commits)

    def _are_signed(self, *tag_ids: str) -> bool:
        try:
            self._git("verify-tag", *tag_ids)
        except GitError:
            return False
        return True

    def _signed(self, commits: list[Commit]) -> list[Commit]:
        if not commits:
            return []
        asking = ("log", "--no-walk", "--no-show-signature", "--stdin", "--format=%G?%H")
        verdicts = set(self._git(*asking, lines=[commit.id for commit in commits]).decode().split())
        return [commit for commit in commits if f"G{commit.id}" in verdicts]

    def _git(self, *arguments: str, lines: Sequence[str] = ()) -> bytes:
        with tempfile.NamedTemporaryFile("w") as file:
            print(*self._lines, sep="\n", file=file, flush=True)
            settings = {
                "gpg.ssh.allowedSignersFile": file.name,
                "gpg.ssh.program": require_ssh_keygen(),
                # Otherwise any key in the user's own keyring would do.
                "gpg.openpgp.program": "false",
                "gpg.x509.program": "false",
            }
            options = [word for setting in settings.items() for word in ("-c", "=".join(setting))]
            return self._mirror.git.run(*options, *arguments, lines=lines)

"""The way in for the CLI and the app: a snapshot of the store, with its grids kept for reuse."""

from engine.measure.host import this_host
from engine.selection.grid import Grid, load_grid
from store.errors import UserError
from store.file import StoreFile
from store.snapshot import Snapshot


class Results:
    def __init__(self, file: StoreFile) -> None:
        self.snapshot = Snapshot(file)
        self._grids: dict[tuple[str, str], Grid] = {}

    @property
    def datasets(self) -> list[str]:
        return list(self.snapshot.catalogue.datasets)

    def hosts(self, dataset: str) -> dict[str, int]:
        """The cores of each kind of host that has runs of the dataset; this host if none has."""
        here = this_host()
        return {record.host: record.cores for record in self.snapshot.hosts(dataset)} or {
            here.name: here.cores
        }

    def grid(self, dataset: str | None = None, host: str | None = None) -> Grid:
        """A dataset may be left out if there is one only. `host` is any unique part of a host's name."""
        dataset = self._dataset(dataset)
        hosts = self.hosts(dataset)
        host = _host(dataset, hosts, host)
        if (dataset, host) not in self._grids:
            cores = hosts.get(host, this_host().cores)
            self._grids[dataset, host] = load_grid(self.snapshot, dataset, host, cores)
        return self._grids[dataset, host]

    def _dataset(self, name: str | None) -> str:
        if not self.datasets:
            raise UserError(f"{self.snapshot.file.path} has no dataset.", "Start with `engine run`.")
        if name is None and len(self.datasets) == 1:
            return self.datasets[0]
        if name is None or name not in self.datasets:
            problem = "The store has several datasets." if name is None else f"There is no dataset {name!r}."
            raise UserError(problem, f"Give --dataset with one of: {', '.join(self.datasets)}.")
        return name


def _host(dataset: str, hosts: dict[str, int], wanted: str | None) -> str:
    here = this_host().name
    if wanted is None:
        matches = [here] if here in hosts else list(hosts)
    elif wanted in hosts or wanted == here:
        matches = [wanted]
    else:
        matches = [host for host in hosts if wanted.lower() in host.lower()]
    if len(matches) != 1:
        problem = "was run on several kinds of host" if matches else f"has no runs on a host like {wanted!r}"
        raise UserError(f"{dataset} {problem}.", f"Give --host with part of one of: {'; '.join(hosts)}.")
    return matches[0]

// The types that the modules share. Those of the answers follow openapi.yaml, as far as the page reads them.

/** What an element can be made from. Strings only ever become text. */
type Child = Node | string | false | null | undefined | Child[];

/** The members of the address's fragment, or of a query. */
type Params = Record<string, string | undefined>;

/** What a view is made from. The signal ends when the user leaves it. */
type Place = { params: Params; signal: AbortSignal };
type TablePlace = Place & { table: string };

/** A row's columns in order, each as its JSON text. */
type Row = Map<string, string>;

type Change = {
  op: "i" | "u" | "d"; instant: string; version: number; seq: number; ts_ms: number;
  key: Row; before: Row | null; after: Row | null; source: string;
};

/** A page of a list. Changes have from and to, and rows have instant. */
type Page<T> = { items: T[]; cursor: string; more: boolean; instant?: string; from?: string; to?: string };

type Counts = { inserted: number; updated: number; deleted: number };
type TimelineEntry = Counts & { instant: string; action: string; state: string; version: number; operation?: string; files: number };

type DeadLetter = {
  id: string; instant: string; reason: string; raw: string | null;
  place: { record?: number; topic?: string; partition?: number; offset?: number };
};

type StoredFile = { path: string; log: boolean; instant: string; bytes: number | null; missing?: boolean };
type GroupFiles = { partition: string; file_id: string; rows: number; files: StoredFile[] };

type Column = { name: string; type: string; semantic?: string; required?: boolean; derived?: boolean; dropped?: boolean };
type ColumnChange = { change: string; column: string; type: string; was?: string };
type Audit = { instant: string; operation: string; who?: string; detail?: string };
type Schema = {
  key: string[]; partition: string[]; columns: Column[]; history: { version: number; instant: string; changes: ColumnChange[] }[];
  table: string; audit?: Audit[]; savepoints?: { name: string; instant: string }[];
};

type TableLocation = { table: string; location: string; endpoint?: string; region?: string };
type LineageNode = { id: string; kind: string; name: string; inputs: string[]; sql?: string };

type Warning = { code: string; subject?: string; message: string; advice?: boolean };
type Publishing = { format: string; instant?: string; behind: number; behind_seconds: number; failing?: boolean };

/** A table that could not be read has no version, and no figures. */
type TableStatus = { table: string; healthy: boolean; warnings: Warning[] } & ({ version?: undefined } | Figures);
type Figures = {
  version: number; instant: string; rows: number; totals: Counts & { replays?: number };
  changes_per_second: number; freshness_seconds: number | null; publishing: Publishing[] | null; publish_every_seconds: number;
  dead_letters: number; files: number; file_groups: object[] | null; compaction_debt: number; expired_bytes: number;
  last_compaction?: string; last_clean?: string; active_instants: number; index_runs: number;
};

type Lag = { kind: string; name: string; table?: string; records: number; seconds: number; error?: string };
type Copy = { table: string; rows: number; estimate: number };
type Source = { name: string; cut: number; seen: string; lag_seconds: number; wal_held_bytes: number; removed?: boolean; error?: string; copies?: Copy[] };

type Status = {
  healthy: boolean; tables: TableStatus[]; spool: { depth: number; oldest_seconds: number };
  lags: Lag[]; sources: Source[]; warnings: Warning[] | null;
};

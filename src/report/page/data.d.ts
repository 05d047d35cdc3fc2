// The data of a page. `Result` is the JSON of docs/check.md and its kin; the C files in this folder
// write the rest.

type Triple = [number, number, number];

interface Frame {
    function: string|null;
    file: string|null;
    line: number|null;
    module: string;
    address: string;
}

interface Source {
    file: string|null;
    line: number|null;
    text: string|null;
}

interface Path {
    root: {kind: string, module: string|null, offset: number, symbol: string|null,
           symbol_offset: number};
    offsets: number[];
    buffers: (number|null)[];
}

interface Holders {
    lost: number|null;
    reachable: number|null;
    pointers: number|null;
    paths: Path[];
}

interface Finding {
    kind: string;
    count: number;
    kernel: string|null;
    launch: number|null;
    call: string|null;
    access: string|null;
    size: number|null;
    offset: number|null;
    buffer: {size: number|null, argument: string|null};
    source: Source;
    block: Triple|null;
    thread: Triple|null;
    skipped: boolean;
    stopped: boolean;
    detail: string|null;
    rerun: string|null;
    pid: number;
    ranks: number[];
    stacks: {call: Frame[], allocation: Frame[], free: Frame[]};
    holders: Holders|null;
}

interface Gap {
    kernel: string;
    level: string;
    reason: string;
    launches: number;
}

interface Leak {
    kind: string;
    count: number;
    bytes: number;
    stack: Frame[];
    kernel: string|null;
}

interface KernelTimes {
    kernel: string;
    count: number;
    timed: number;
    total_ns: number|null;
    mean_ns: number|null;
    longest_ns: number|null;
}

interface Line {
    kernel: string;
    space: string;
    access: string|null;
    source: Source;
    argument: string|null;
    variable: string|null;
    bytes: number;
    requests: number;
    sectors: number;
    fewest_sectors: number;
    bank_conflicts: number;
    idle_lanes: number;
    waste: string|null;
}

interface BufferUse {
    buffer: number;
    name: string|null;
    kernel: string|null;
    size: number;
    allocated: Frame|null;
    read: number;
    written: number;
    untouched: {bytes: number};
    heat: {bin: number, read: number[], written: number[]};
}

interface Result {
    verb: string;
    clean?: boolean;
    complete?: boolean;
    not_traced?: string|null;
    data_lost: boolean;
    program_status: number|null;
    program_signal: number|null;
    findings: Finding[];
    coverage?: Record<string, number>;
    unchecked?: Gap[];
    untraced?: Gap[];
    leaks?: Leak[];
    notes: {kind: string, text: string, count: number}[];
    suppressions: {name: string, file: string, line: number, findings: number}[];
    settings: {framework: string, setting: string, purpose: string}[];
    warnings?: {kernel: string, argument: string, launch: number}[];
    profile?: {kernels: KernelTimes[]};
    lines?: Line[];
    buffers?: BufferUse[];
    unlisted_buffers?: number;
    endings?: {name: string, error: string|null, error_code: number, instances: number,
               first: number}[];
}

interface Wording {
    headline: string;
    context: {first: number, lines: string[]}|null;
}

interface Argument {
    name: string;
    type: string|null;
    at: number|null;
    value: string;
    before: string;
    after: string;
}

interface Details {
    failure: string|null;
    grid?: Triple;
    block?: Triple|null;
    shared?: number;
    arguments?: Argument[];
    copy?: string|null;
    bytes?: number;
}

/** Without details, it stands for all of its name for which the page had no room. */
interface Setup {
    name: number;
    is_call: boolean;
    level: string|null;
    details: Details|null;
}

interface PackedTrack {
    process: number;
    owner: string;
    pid: number;
    rank: number;
    is_shifted: boolean;
    is_thread: boolean;
    number: number;
    slices: string;
}

interface Activity {
    names: {full: string, brief: string}[];
    setups: Setup[];
    counts: number[];
    tracks: PackedTrack[];
    more_launches: number;
    more_calls: number;
    shortest_call: number;
}

interface Memory {
    has_times: boolean;
    stride: number;
    series: {kind: string, stack: Frame[], peak: number, left: number, buffers: number}[];
    points: {time: number, bytes: number[]}[];
}

interface Step {
    pc: string;
    op: string;
    depth: number;
    code: string;
    gas: string;
    limit: string;
    refund: string;
    error: string;
    edits: ([number, number, string]|null)[];
}

interface Instance {
    number: number;
    name: string;
    is_full: boolean;
    first: number;
    made: number;
    ending: string;
    steps: Step[];
}

interface RunData {
    version: string;
    command: string;
    verdict: string;
    result: Result;
    wordings: Wording[];
    activity: Activity;
    memory: Memory;
    instances: Instance[];
}

interface ScanData {
    version: string;
    scan: {target: string, complete: boolean};
    paths: Path[];
    found: number;
    ending: string;
}

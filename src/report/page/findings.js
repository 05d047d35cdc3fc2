// Each finding, with its source and a picture of the access against its buffer.
/* exported findingsSection */

/**
 * @param {string} tag
 * @param {Record<string, string|number>} attributes
 * @param {...Child} children
 */
function shape(tag, attributes, ...children) {
    const element = document.createElementNS('http://www.w3.org/2000/svg', tag);
    for (const [name, value] of Object.entries(attributes))
        element.setAttribute(name, String(value));
    return add(element, children);
}

/** @type {(kind: string, left: number, right: number, y: number, height: number) => Element} */
const box = (kind, left, right, y, height) =>
    shape('rect', {class: kind, x: left, y, width: Math.max(right - left, 2), height});

/** @type {(kind: string, x: number, y: number, anchor: string, text: string) => Element} */
const caption = (kind, x, y, anchor, text) =>
    shape('text', {class: kind, x, y, 'text-anchor': anchor}, text);

/**
 * Where the edges of the buffer and the access go. The stretches between them are to scale, within
 * bounds that keep a few bytes visible and a wild access in the picture.
 * @param {number[]} edges in order, each once
 * @param {number} size of the buffer
 * @param {number} width
 */
function placeEdges(edges, size, width) {
    const shares = edges.slice(1).map((edge, i) => {
        const isInside = edges[i] >= 0 && edge <= size;
        return Math.min(Math.max((edge - edges[i]) / Math.max(size, 1), 0.03), isInside ? 1 : 0.4);
    });
    const total = shares.reduce((sum, share) => sum + share, 0);
    let at = 0;
    return new Map(edges.map((edge, i) => [edge, (at += i ? shares[i - 1] : 0) / total * width]));
}

/** @param {Finding} finding */
function accessPicture(finding) {
    const {offset, buffer: {size, argument}} = finding;
    if (offset === null || size === null || finding.kind === 'null-access' ||
        (!finding.size && !offset))
        return null;
    const [margin, width] = [10, 700];
    const end = offset + (finding.size || 1);
    const edges = [...new Set([0, size, offset, end])].sort((a, b) => a - b);
    const places = placeEdges(edges, size, width);
    const x = (/** @type {number} */ edge) => margin + (places.get(edge) || 0);
    const isFreed = finding.kind === 'use-after-free';
    const name = `${argument || 'the buffer'}${isFreed ? ', freed' : ''}: ${counted(size, 'byte')}`;
    const what = finding.access || (finding.kind === 'invalid-free' ? 'free' : 'access');
    const label = `${finding.kind === 'nan' ? 'first value' : what}` +
        `${finding.size ? ' of ' + counted(finding.size, 'byte') : ''} at ${number(offset)}`;
    const isLeft = x(offset) + x(end) < width;
    return shape(
        'svg', {viewBox: `0 0 ${width + 2 * margin} 78`, role: 'img', class: 'picture'},
        shape('title', {}, `${label}; ${name}`),
        shape('line', {x1: 0, x2: width + 2 * margin, y1: 42, y2: 42}),
        box(isFreed ? 'buffer freed' : 'buffer', x(0), x(size), 28, 28),
        box('access', x(offset), x(end), 22, 40),
        caption('', (x(0) + x(size)) / 2, 46, 'middle', name),
        caption('faint', x(0), 75, 'start', '0'),
        caption('faint', x(size), 75, 'end', number(size)),
        caption('fault', x(isLeft ? offset : end), 15, isLeft ? 'start' : 'end', label));
}

/**
 * @param {Source} source
 * @param {Wording['context']} context
 */
function sourceListing(source, context) {
    if (source.text === null || source.line === null) return null;
    const {first, lines} = context || {first: source.line, lines: [source.text]};
    let end = lines.length;
    while (first + end - 1 > source.line && !lines[end - 1].trim()) end--;
    return make(
        'pre', 'source',
        ...lines.slice(0, end).map(
            (text, i) => make(
                'div', first + i === source.line ? 'at' : '', make('span', '', String(first + i)),
                text)));
}

/** @param {Finding} finding */
function placeLine(finding) {
    const {source, launch, ranks} = finding;
    const name = finding.kernel || finding.call;
    return name &&
        make('p', '', 'in ', make('code', '', name), launch !== null && `, launch ${launch}`,
             source.file && `, at ${baseName(source.file)}:${source.line}`,
             ranks.length > 0 && `, on rank${ranks.length > 1 ? 's' : ''} ${ranks.join(', ')}`);
}

/** @param {Finding} finding */
function factList(finding) {
    const {block, thread, stacks, holders} = finding;
    const stack = (/** @type {Frame[]} */ frames) => frames.length > 0 && stackList(frames);
    const outcome = finding.stopped ? 'gpuvet stopped the launch, which went on faulting' :
                                      finding.skipped && 'gpuvet did not carry it out';
    /** @type {[string, Child][]} */
    const facts = [
        ['first by', block && `block (${block}) thread (${thread})`],
        [
            'in all',
            finding.kind !== 'leak' &&
                counted(finding.count, finding.kind === 'nan' ? 'element' : 'time')
        ],
        ['detail', finding.detail],
        ['outcome', outcome],
        [finding.launch || !finding.call ? 'launched at' : 'called at', stack(stacks.call)],
        ['allocated at', stack(stacks.allocation)],
        ['freed at', stack(stacks.free)],
        ['held by', holders && holderList(holders)],
        ['to find it', finding.rerun && make('code', '', finding.rerun)],
    ];
    return make(
        'dl', '',
        ...facts.flatMap(
            ([term, value]) => value ? [make('dt', '', term), make('dd', '', value)] : []));
}

/** @param {RunData} data */
function findingsSection({result, wordings}) {
    if (!result.findings.length) return null;
    const list = make('div', '');
    const more = growing(list, result.findings, (finding, i) => {
        const {headline, context} = wordings[i];
        return make(
            'article', '', make('h3', '', headline), placeLine(finding),
            make(
                'div', 'beside',
                make('div', '', accessPicture(finding), sourceListing(finding.source, context)),
                factList(finding)));
    });
    return section('findings', 'Findings', list, more);
}

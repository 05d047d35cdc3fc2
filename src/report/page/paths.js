// Chains of pointers, from a root to what they hold.
/* exported holderList, pathsSection */

/** @param {number} offset */
function signedHex(offset) {
    return `${offset < 0 ? '-' : '+'}0x${Math.abs(offset).toString(16)}`;
}

/** @param {Path['root']} root */
function rootName({kind, module, offset, symbol, symbol_offset: within}) {
    if (kind === 'none') return signedHex(offset).slice(1);
    const place = kind === 'module' ? `${module}${signedHex(offset)}` : `${kind} of ${module}`;
    if (symbol) return `${symbol}${within ? signedHex(within) : ''} (${place})`;
    return kind === 'module' ? place : `${place} ${signedHex(offset)}`;
}

/**
 * Equal steps through host memory, as along a list, are shown once.
 * @param {Path} path
 */
function pathChain({root, offsets, buffers}) {
    const chain = make('div', 'chain', make('code', 'root', rootName(root)));
    for (let first = 0, end; first < offsets.length; first = end) {
        const buffer = buffers[first];
        for (end = first + 1;
             buffer === null && buffers[end] === null && offsets[end] === offsets[first];)
            end++;
        const place = buffer === null ? '' : buffer ? ` buffer ${buffer}` : ' device heap';
        add(chain, [
            make('span', 'arrow', '\u2192'),
            make(
                'code', buffer === null ? 'host' : 'device', signedHex(offsets[first]), place,
                end - first > 1 && ` \u00d7 ${end - first}`)
        ]);
    }
    return chain;
}

/** @param {Holders} holders */
function holderList({lost, reachable, pointers, paths}) {
    return make(
        'div', '', Boolean(lost) && make('div', '', `nothing: ${lost} lost`),
        Boolean(reachable) && make('div', '', `${reachable} still reachable`),
        pointers !== null &&
            make('div', '', `${counted(pointers, 'pointer')} into the freed block`),
        ...paths.map(pathChain));
}

/** @param {ScanData} data */
function pathsSection({scan, paths, found}) {
    const list = make('div', '');
    const cut = found > paths.length &&
        `The page has the ${number(paths.length)} shortest of ${number(found)}; --json lists all.`;
    return section(
        'paths', 'Pointer paths',
        make(
            'p', 'faint', 'From the root, each step reads a pointer and adds an offset. ',
            `The last sum is ${scan.target}. `, cut),
        list, growing(list, paths, pathChain));
}

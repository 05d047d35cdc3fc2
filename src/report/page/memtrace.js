// A memory trace: its source lines by waste, and a heat map of each buffer.
/* exported heatSection, linesSection */

/** @param {Line} line */
function wasteOf(line) {
    return line.sectors - line.fewest_sectors + line.bank_conflicts;
}

/** @param {Line} line */
function linePlace({source, kernel, space, access, argument, variable}) {
    const target = argument || variable;
    return make(
        'div', '', source.text && make('code', 'frame', source.text.trim()),
        make(
            'span', 'faint', `${space} ${access}`, target && ' of ',
            target && make('code', '', target), ' in ', make('code', '', kernel),
            source.file && `, at ${baseName(source.file)}:${source.line}`));
}

/** @param {Result} result */
function linesSection({lines}) {
    if (!lines || !lines.length) return null;
    const total = sumOf(lines.map(wasteOf));
    const headings = [
        'Share of waste', 'Line', 'Pattern', '#Requests', '#Sectors', '#Fewest', '#Conflicts',
        '#Idle lanes'
    ];
    return section(
        'lines', 'Lines by waste', table(headings, lines, (line) => {
            const share = 100 * wasteOf(line) / Math.max(total, 1);
            const bar = make('span', 'bar');
            bar.style.width = `${share * 0.8}px`;
            const figures = [
                line.requests, line.sectors, line.fewest_sectors, line.bank_conflicts,
                line.idle_lanes
            ];
            return [
                share > 0 &&
                    make('span', 'share', bar, ` ${share < 1 ? 'under 1' : Math.round(share)}%`),
                linePlace(line), line.waste, ...figures.map(number)
            ];
        }));
}

/**
 * @param {BufferUse} use
 * @param {'read'|'written'} direction
 */
function heatStrip({heat, size}, direction) {
    const hottest = Math.max(...heat.read, ...heat.written, 1);
    const cells = heat[direction].map((count, i) => {
        const cell = make('span', count ? direction : 'cold');
        const end = Math.min((i + 1) * heat.bin, size);
        cell.style.opacity = String(count ? 0.2 + 0.8 * count / hottest : 1);
        cell.title =
            `bytes ${number(i * heat.bin)} to ${number(end - 1)}: ${bytes(count)} ${direction}`;
        return cell;
    });
    return make('div', 'heat', make('small', 'faint', direction), ...cells);
}

/** @param {Result} result */
function heatSection({buffers, unlisted_buffers: unlisted}) {
    if (!buffers || !buffers.length) return null;
    const busiest = buffers.slice().sort((a, b) => b.read + b.written - a.read - a.written);
    const rows = table(
        ['Buffer', 'From its start to its end', '#Size', '#Read', '#Written', '#Untouched'],
        busiest,
        (use) =>
            [make(
                 'div', '', `${use.buffer} `, use.name && make('code', '', use.name),
                 use.allocated && make('div', 'faint', frameText(use.allocated))),
             make('div', '', heatStrip(use, 'read'), heatStrip(use, 'written')),
             ...[use.size, use.read, use.written, use.untouched.bytes].map(bytes)]);
    return section(
        'buffers', 'Buffers', rows,
        unlisted ? make('p', 'faint', `${counted(unlisted, 'buffer')} more are not listed.`) :
                   null);
}

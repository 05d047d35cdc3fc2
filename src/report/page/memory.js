// Device memory over time, stacked by the place that allocated it.
/* exported memorySection */

const CHART = 150;

/** @param {number[]} values */
function sumOf(values) {
    return values.reduce((sum, value) => sum + value, 0);
}

/**
 * Each pixel shows the fullest moment in it, so that no peak is lost.
 * @param {Plot} plot
 * @param {Memory} memory
 * @param {{times: number[], totals: number[], peak: number}} index
 */
function paintMemory(plot, {points}, {times, totals, peak}) {
    const scale = (CHART - 8) / Math.max(peak, 1);
    for (let x = GUTTER; x < GUTTER + plot.width; x++) {
        let fullest = firstAfter(times, plot.time(x)) - 1;
        for (let i = fullest + 1; i < times.length && times[i] < plot.time(x + 1); i++)
            fullest = fullest < 0 || totals[i] > totals[fullest] ? i : fullest;
        let y = CHART;
        (fullest < 0 ? [] : points[fullest].bytes).forEach((size, series) => {
            plot.pen.fillStyle = colourOf(series);
            plot.pen.fillRect(x, y -= size * scale, 1, size * scale);
        });
    }
    plot.label(`peak ${bytes(peak)}`, 8);
    plot.label('0', CHART - 6);
}

/**
 * @param {Memory} memory
 * @param {HTMLElement[]} cells for each series, and for all others
 */
function memoryLegend({series, points}, cells) {
    const hasOthers = points.some((point) => point.bytes[series.length] > 0);
    const rows = [...series.keys(), ...(hasOthers ? [series.length] : [])];
    return table(
        ['', 'Allocated at', 'Kind', '#Buffers', '#Its peak', '#Never freed', '#At the click'],
        rows, (i) => {
            const swatch = make('span', 'swatch');
            swatch.style.background = colourOf(i);
            if (!series[i]) return [swatch, 'all other places', '', '', '', '', cells[i]];
            const {stack, kind, buffers, peak, left} = series[i];
            return [
                swatch, stackList(stack), kind, number(buffers), bytes(peak), bytes(left), cells[i]
            ];
        });
}

/**
 * @param {Memory} memory
 * @param {View} view
 */
function memorySection(memory, view) {
    const {points, stride} = memory;
    if (!points.length) return null;
    const times = points.map((point) => point.time);
    const totals = points.map((point) => sumOf(point.bytes));
    const peak = totals.reduce((most, total) => Math.max(most, total));
    const cells = points[0].bytes.map(() => make('span', ''));
    view.cover(times[times.length - 1]);
    const plot = new Plot(
        view, `Device memory, with a peak of ${bytes(peak)}`, CHART,
        (own) => paintMemory(own, memory, {times, totals, peak}), (time) => {
            const point = points[firstAfter(times, time) - 1];
            cells.forEach((cell, i) => cell.replaceChildren(bytes(point ? point.bytes[i] : 0)));
        });
    const notes = make(
        'p', 'faint', `Live buffers of all processes; the peak is ${bytes(peak)}. `,
        !memory.has_times &&
            'This recording has no times, so the axis counts allocations ' +
                'and frees, and a sub-buffer counts beside its buffer. ',
        stride > 1 && `Of each ${stride} changes, the highest and the last are drawn.`);
    return section('memory', 'Memory', notes, plot.element, memoryLegend(memory, cells));
}

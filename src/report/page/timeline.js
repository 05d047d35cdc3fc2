// Launches by stream and calls by thread, for each process or rank. Drawing takes a few searches
// for each pixel, however many launches there are.
/* exported timelineSection */

const ROW = 24;
const MOST_ROWS = 1000;
const [IS_TIMED, IS_REFUSED, SETUP_SHIFT] = [1, 2, 2];

/**
 * @typedef {PackedTrack & {setups: Float64Array, starts: Float64Array, lengths: Float64Array,
 *     numbers: Float64Array}} Track
 * @typedef {{track: Track, index: number}} Picked
 */

/**
 * Undoes `pack` of activity.c.
 * @param {PackedTrack} packed
 * @returns {Track}
 */
function unpackTrack(packed) {
    const text = packed.slices;
    let at = 0;
    function next() {
        for (let value = 0, scale = 1;; scale *= 32) {
            const code = text.charCodeAt(at++);
            if (!(code >= 94)) return value + scale * (code === 33 ? 12 : code - 48);
            value += scale * (code - 94);
        }
    }
    function change() {
        const value = next();
        return value % 2 ? -(value + 1) / 2 : value / 2;
    }
    let columns = [0, 1, 2, 3].map(() => new Float64Array(text.length >>> 2));
    let [count, start, launch] = [0, 0, 0];
    for (; at < text.length; count++) {
        columns[0][count] = next();
        columns[1][count] = start += change();
        columns[2][count] = next();
        columns[3][count] = launch += change();
    }
    columns = columns.map((column) => column.subarray(0, count));
    const times = columns[1];
    if (times.some((time, i) => i > 0 && time < times[i - 1])) {
        const order = times.map((_, i) => i).sort((a, b) => times[a] - times[b]);
        columns = columns.map((column) => order.map((i) => column[i]));
    }
    const [setups, starts, lengths, numbers] = columns;
    return {...packed, setups, starts, lengths, numbers};
}

/**
 * @param {Plot} plot
 * @param {Activity} activity
 * @param {Track} track
 * @param {number} y
 */
function paintTrack(plot, activity, track, y) {
    const {pen} = plot;
    const {starts, lengths, setups} = track;
    const right = GUTTER + plot.width;
    for (let i = Math.max(firstAfter(starts, plot.view.start) - 1, 0); i < starts.length;) {
        const [left, end] = [Math.max(plot.x(starts[i]), GUTTER), plot.x(starts[i] + lengths[i])];
        if (left > right) break;
        const width = Math.max(Math.min(end, right) - left, 1);
        const {name, details} = activity.setups[setups[i] >>> SETUP_SHIFT];
        if (end >= GUTTER) {
            pen.fillStyle = details && details.failure ? '#d0342c' :
                track.is_thread ? (details && details.copy ? '#5b7a8c' : '#8a919c') :
                                  colourOf(name % 9);
            pen.globalAlpha = setups[i] & IS_TIMED ? 1 : 0.55;
            pen.fillRect(left, y + 3, width > 4 ? width - 1 : width, ROW - 6);
            pen.globalAlpha = 1;
        }
        if (width > 30) {
            const text = plain(activity.names[name].brief).slice(0, (width - 8) / 6);
            pen.fillStyle = '#fff';
            pen.fillText(text, left + 4, y + ROW / 2, width - 8);
        }
        // Of those that start in one pixel, only the last can reach further.
        i = Math.max(i + 1, firstAfter(starts, plot.time(Math.floor(left) + 1)) - 1);
    }
}

/**
 * @param {Plot} plot
 * @param {Picked} picked
 * @param {number} y
 * @param {string} colour
 */
function outline(plot, {track, index}, y, colour) {
    const left = Math.max(plot.x(track.starts[index]), GUTTER);
    const end = Math.min(plot.x(track.starts[index] + track.lengths[index]), GUTTER + plot.width);
    plot.pen.strokeStyle = colour;
    plot.pen.lineWidth = 2;
    if (end >= left) plot.pen.strokeRect(left - 1, y + 2, end - left + 2, ROW - 4);
}

/**
 * @param {Track} track
 * @param {number} time
 * @param {number} reach
 * @returns {Picked|null}
 */
function nearestSlice(track, time, reach) {
    const after = firstAfter(track.starts, time);
    const behind = after ? time - track.starts[after - 1] - track.lengths[after - 1] : Infinity;
    const ahead = after < track.starts.length ? track.starts[after] - time : Infinity;
    return Math.min(behind, ahead) > reach ? null :
                                             {track, index: behind <= ahead ? after - 1 : after};
}

/**
 * @param {Track[]} tracks
 * @param {number} launch
 * @returns {Picked|undefined}
 */
function findLaunch(tracks, launch) {
    return tracks.filter((track) => !track.is_thread)
        .map((track) => ({track, index: track.numbers.indexOf(launch)}))
        .find(({index}) => index >= 0);
}

/** @param {Track} track */
function trackName(track) {
    return `${track.is_thread ? 'thread' : 'stream'} ${track.number}`;
}

/**
 * @param {Activity} activity
 * @param {View} view
 * @param {Picked} picked
 */
function describeSlice(activity, view, {track, index}) {
    const flags = track.setups[index];
    const setup = activity.setups[flags >>> SETUP_SHIFT];
    const length = duration(track.lengths[index]);
    const guess =
        track.is_thread ? 'no return was seen' : `not timed; drawn as its kernel's mean, ${length}`;
    return make(
        'div', '',
        make(
            'h3', '', !track.is_thread && `launch ${track.numbers[index]}: `,
            make('code', '', activity.names[setup.name].full)),
        make(
            'p', '', `${track.owner}, ${trackName(track)}, at ${view.label(track.starts[index])}: `,
            flags & IS_REFUSED   ? 'refused' :
                flags & IS_TIMED ? length :
                                   guess),
        setupDetails(setup));
}

/** @param {Activity} activity */
function timelineNotes(
    {tracks, more_launches: launches, more_calls: calls, shortest_call: shortest}) {
    return make(
        'p', 'faint', 'Scroll to zoom, drag to pan, and click for arguments. ',
        'A launch is drawn from when it was made and its stream was free; ',
        'a pale one was not timed. ',
        tracks.some((track) => track.is_shifted) &&
            'A process with a clock of its own starts at 0. ',
        tracks.length > MOST_ROWS && `Only ${MOST_ROWS} of ${tracks.length} rows are drawn. `,
        launches > 0 && `The last ${counted(launches, 'launch')} are not drawn. `,
        calls > 0 && `${counted(calls, 'call')} of under ${duration(shortest)} are not drawn. `,
        launches + calls > 0 && '--format perfetto and sqlite have them all.');
}

/**
 * @param {RunData} data
 * @param {View} view
 */
function timelineSection({activity, result}, view) {
    const tracks = activity.tracks.slice()
                       .sort(
                           (a, b) => a.rank - b.rank || a.process - b.process ||
                               +b.is_thread - +a.is_thread || a.number - b.number)
                       .slice(0, MOST_ROWS)
                       .map(unpackTrack);
    if (!tracks.length) return null;
    for (const {starts, lengths} of tracks.filter((track) => track.starts.length))
        view.cover(starts[starts.length - 1] + lengths[starts.length - 1]);
    const hasPeers = tracks.some((track) => track.process !== tracks[0].process);
    const faults = result.findings.slice(0, 100).map(
        ({pid, launch}) =>
            launch && findLaunch(tracks.filter((track) => track.pid === pid), launch));
    const panel = make('div', 'picked');
    /** @type {Picked|null} */
    let picked = null;
    /** @param {Picked|null} slice */
    function choose(slice) {
        picked = slice;
        panel.replaceChildren(slice ? describeSlice(activity, view, slice) : '');
        plot.draw();
    }
    const plot = new Plot(
        view, 'Timeline', tracks.length * ROW,
        () => {
            tracks.forEach((track, row) => {
                plot.label(
                    `${hasPeers ? track.owner + ', ' : ''}${trackName(track)}`, (row + 0.5) * ROW);
                paintTrack(plot, activity, track, row * ROW);
            });
            for (const each of [...faults, picked]) {
                if (each)
                    outline(
                        plot, each, tracks.indexOf(each.track) * ROW,
                        each === picked ? plot.ink : '#d0342c');
            }
        },
        (time, y) => {
            const track = tracks[Math.floor(y / ROW)];
            choose(track ? nearestSlice(track, time, view.span / plot.width * 4) : null);
        });
    const field = launchField((launch) => {
        const found = findLaunch(picked ? [picked.track, ...tracks] : tracks, launch);
        if (found) {
            const length = found.track.lengths[found.index];
            const span = 11 * Math.max(length, 1000);
            view.show(found.track.starts[found.index] + (length - span) / 2, span);
        }
        choose(found || null);
        if (!found) panel.append(`The page has no launch ${launch}.`);
    });
    plot.range.before(field);
    return section('timeline', 'Timeline', timelineNotes(activity), plot.element, panel);
}

/** @param {(launch: number) => void} go */
function launchField(go) {
    const input = Object.assign(make('input', ''), {type: 'number', min: '1'});
    input.addEventListener('change', () => input.value && go(input.valueAsNumber));
    return make('label', '', 'Go to launch ', input);
}

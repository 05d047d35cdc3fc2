// The table of kernels, each of which opens to show its sizes and arguments.
/* exported kernelsSection, setupDetails */

/** @param {Argument[]} all */
function argumentTable(all) {
    const hasValues = all.some((each) => each.before || each.after);
    return table(
        ['Argument', 'Type', 'Value', ...(hasValues ? ['Before', 'After'] : [])], all, (each) => {
            const isInner = each.at !== null;
            return [
                isInner ? `${each.name}, at byte ${each.at}` : each.name, !isInner && each.type,
                each.value, ...(hasValues ? [each.before, each.after] : [])
            ].map((text) => make('code', '', text));
        });
}

/**
 * @param {Setup} setup
 * @param {number} count of its launches, if that is to be said
 */
function setupDetails({details, level}, count = 0) {
    const launches = count > 0 && `${counted(count, 'launch')}: `;
    if (!details)
        return make(
            'p', 'faint', launches,
            'the page had no room for the details; --format sqlite has them.');
    const {grid, block, shared, failure, copy, arguments: all} = details;
    const facts = [
        grid && (block ? `grid (${grid}), block (${block})` : `work-items (${grid})`),
        shared && `shared memory ${bytes(shared)}`, level && LEVELS[level],
        copy && `${copy}, ${bytes(details.bytes || 0)}`, failure
    ];
    return make(
        'div', '', make('p', '', launches, facts.filter(Boolean).join(', ')),
        all && all.length > 0 && argumentTable(all));
}

/**
 * @param {Activity} activity
 * @param {number} name
 * @param {number[]} setups
 */
function kernelName(activity, name, setups) {
    const {brief, full} = activity.names[name];
    const swatch = make('span', 'swatch');
    swatch.style.background = colourOf(name % 9);
    const element = make(
        'details', '',
        make('summary', '', activity.tracks.length > 0 && swatch, make('code', '', brief)));
    element.addEventListener('toggle', () => {
        const list = make('div', 'setups', brief !== full && make('code', '', full));
        const more =
            growing(list, setups, (i) => setupDetails(activity.setups[i], activity.counts[i]), 5);
        element.append(list, more);
    }, {once: true});
    return element;
}

/** @param {RunData} data */
function kernelsSection({activity, result}) {
    const profile =
        new Map((result.profile ? result.profile.kernels : []).map((each) => [each.kernel, each]));
    const all = activity.names.map(
        ({full}, name) => ({name, setups: /** @type {number[]} */ ([]), times: profile.get(full)}));
    activity.setups.forEach((setup, i) => setup.is_call || all[setup.name].setups.push(i));
    /** @param {typeof all[0]} kernel */
    const launches = (kernel, level = '') => sumOf(kernel.setups.map(
        (i) => !level || activity.setups[i].level === level ? activity.counts[i] : 0));
    const kernels = all.filter((kernel) => kernel.setups.length)
                        .map((kernel) => ({
                                 ...kernel,
                                 count: launches(kernel),
                                 total: kernel.times && kernel.times.total_ns || 0
                             }))
                        .sort((a, b) => b.total - a.total || b.count - a.count);
    if (!kernels.length) return null;
    const levels = Object.keys(LEVELS).filter((level) => result.coverage && result.coverage[level]);
    const headings = result.profile ? ['#Timed', '#Total', '#Mean', '#Longest'] :
                                      levels.map((level) => `#${LEVELS[level]}`);
    return section(
        'kernels', 'Kernels', table(['Kernel', '#Launches', ...headings], kernels, (kernel) => {
            const {times} = kernel;
            const figures = times ?
                [
                    number(times.timed), duration(times.total_ns), duration(times.mean_ns),
                    duration(times.longest_ns)
                ] :
                levels.map((level) => number(launches(kernel, level)));
            return [
                kernelName(activity, kernel.name, kernel.setups), number(kernel.count), ...figures
            ];
        }));
}

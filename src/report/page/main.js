// Builds the document from the sections for which there are data.

/**
 * @param {string} title
 * @param {string} version
 * @param {'good'|'bad'|'partial'|'neutral'} mood
 * @param {string[]} verdict
 * @param {(HTMLElement|null)[]} sections
 */
function showPage(title, version, mood, verdict, sections) {
    const links = sections.map(
        (each) => each &&
            Object.assign(make('a', '', each.children[0].textContent), {href: `#${each.id}`}));
    document.title = plain(`gpuvet ${title}`);
    add(document.body, [
        make(
            'header', '',
            make(
                'h1', '', 'gpuvet ', Object.assign(make('code', '', title), {title: plain(title)})),
            make('nav', '', ...links)),
        make(
            'main', '',
            make('div', `verdict ${mood}`, ...verdict.map((line) => make('div', '', line))),
            ...sections),
        make('footer', 'faint', `gpuvet ${version}`)
    ]);
}

/**
 * Only a check that missed nothing is good.
 * @param {Result} result
 */
function moodOf(result) {
    if (result.findings.length) return 'bad';
    const isWhole =
        result.verb === 'trace' ? !result.not_traced && !result.data_lost : result.complete;
    return result.clean ? 'good' : isWhole ? 'neutral' : 'partial';
}

/** @param {RunData} data */
function showRun(data) {
    const {result, memory} = data;
    const view = new View(memory.has_times);
    const ending = result.program_signal ?
        `The program was ended by signal ${result.program_signal}.` :
        result.program_status ? `The program's exit status was ${result.program_status}.` :
                                '';
    showPage(
        `${result.verb} -- ${data.command}`, data.version, moodOf(result), [data.verdict, ending], [
            findingsSection(data), gapsSection(result), linesSection(result), heatSection(result),
            stepsSection(data), timelineSection(data, view), memorySection(memory, view),
            kernelsSection(data), leaksSection(result), notesSection(result)
        ]);
}

/** @param {ScanData} data */
function showScan(data) {
    const verdict = data.ending.split('\n').map((line) => line.replace('gpuvet: ', '')).reverse();
    showPage(
        `scan --target ${data.scan.target}`, data.version,
        data.scan.complete ? 'neutral' : 'partial', verdict,
        [data.found ? pathsSection(data) : null]);
}

{
    const holder = /** @type {HTMLElement} */ (document.getElementById('data'));
    /** @type {RunData|ScanData} */
    const data = JSON.parse(holder.textContent || '');
    holder.remove();
    if ('scan' in data)
        showScan(data);
    else
        showRun(data);
}

// What was not checked or recorded, and what else the text's summary says.
/* exported gapsSection, leaksSection, notesSection */

/** @type {Record<string, string>} */
const LEVELS = {
    inline: 'inline',
    deep: 'deep',
    guard: 'guard only',
    none: 'left out'
};

/**
 * @param {Result['notes']} notes
 * @returns {string[]}
 */
function noteLines(notes) {
    return notes.map(
        (note) => (note.kind === 'loss' ? 'Data lost: ' : '') + note.text +
            (note.count > 1 ? ` (${counted(note.count, 'time')})` : ''));
}

/** @param {string[]} lines */
function lineList(lines) {
    const list = make('ul', '');
    return lines.length > 0 &&
        make('div', '', list, growing(list, lines, (l) => make('li', '', l)));
}

/** @param {Result} result */
function gapsSection(result) {
    const gaps = result.unchecked || result.untraced || [];
    const lines = noteLines(result.notes.filter((note) => note.kind !== 'note'));
    if (!gaps.length && !lines.length) return null;
    const rows = gaps.length > 0 &&
        table(['Kernel', 'Level', 'Not covered, or why', '#Launches'], gaps,
              (gap) =>
                  [make('code', '', gap.kernel), LEVELS[gap.level], gap.reason,
                   number(gap.launches)]);
    return section(
        'gaps', result.verb === 'check' ? 'Not checked' : 'Not recorded', lineList(lines), rows);
}

/** @param {Result} result */
function leaksSection(result) {
    const leaks = result.leaks || [];
    if (!leaks.length || result.findings.some((finding) => finding.kind === 'leak')) return null;
    return section(
        'leaks', 'Leaks',
        table(
            ['Kind', '#Count', '#Size', 'Allocated at'], leaks,
            (leak) =>
                [leak.kind, number(leak.count), leak.bytes > 0 && bytes(leak.bytes),
                 leak.kernel ? make('code', '', leak.kernel) : stackList(leak.stack)]));
}

/** @param {Result} result */
function notesSection(result) {
    const lines = noteLines(result.notes.filter((note) => note.kind === 'note'));
    for (const each of result.warnings || [])
        lines.push(
            `In launch ${each.launch}, ${each.kernel} only reads ${each.argument}, ` +
            'and nothing has written that.');
    for (const each of result.settings)
        lines.push(`Set for ${each.framework}: ${each.setting}, ${each.purpose}`);
    for (const each of result.suppressions)
        lines.push(
            `[${each.name}] in ${each.file}:${each.line} suppressed ` +
            counted(each.findings, 'finding'));
    return lines.length ? section('notes', 'Notes', lineList(lines)) : null;
}

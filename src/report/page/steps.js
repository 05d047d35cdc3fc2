// The steps of a virtual machine, with its whole state after each.
/* exported stepsSection */

const NEAR_STEPS = 8;

/**
 * The stack, the memory and the keyed state after so many steps, as lines.
 * @param {Step[]} steps
 * @param {number} count
 */
function stateAfter(steps, count) {
    const parts = ['', '', ''];
    for (let i = 0; i < count; i++) {
        steps[i].edits.forEach((edit, part) => {
            const old = parts[part];
            if (edit)
                parts[part] = old.slice(0, edit[0]) + edit[2] + old.slice(old.length - edit[1]);
        });
    }
    return parts.map((text) => text.split('\n').slice(0, -1));
}

/**
 * @param {Instance} instance
 * @param {number} index
 */
function statePanels(instance, index) {
    const [before, after] = [index, index + 1].map((count) => stateAfter(instance.steps, count));
    const panels = after.map((lines, part) => {
        const old = new Set(before[part]);
        const rows =
            lines.map((text, i) => ({text, isNew: part ? !old.has(text) : before[0][i] !== text}));
        const list = make('pre', '');
        const more = growing(
            list, part ? rows : rows.reverse(),
            ({text, isNew}) => make('div', isNew ? 'changed' : '', text.trim()), 200);
        const title = [
            `Stack: ${counted(lines.length, 'word')}, the top first`, 'Memory', 'Keyed state'
        ][part];
        return (!part || lines.length > 0) &&
            make('div', 'state', make('h4', '', title), list, more);
    });
    const {code, depth, gas, limit, refund} = instance.steps[index];
    return make(
        'div', '',
        make(
            'p', '',
            `After step ${instance.first + index}, at depth ${depth} in the code of ${code}`,
            instance.is_full && `: gas ${gas} used of ${limit}, refund ${refund}`),
        ...panels);
}

/**
 * @param {Instance} instance
 * @param {number} index
 * @param {(index: number) => void} go
 */
function nearSteps({steps, first, is_full: isFull}, index, go) {
    const start = Math.max(Math.min(index - NEAR_STEPS, steps.length - 2 * NEAR_STEPS - 1), 0);
    const near = steps.slice(start, start + 2 * NEAR_STEPS + 1);
    const element = table(
        ['#Step', '#Depth', '#pc', 'Opcode', isFull ? '#Gas used' : '', ''], [...near.entries()],
        ([i, step]) =>
            [String(first + start + i), String(step.depth), step.pc, make('code', '', step.op),
             isFull && step.gas, make('span', 'fault', step.error)]);
    element.querySelectorAll('tbody tr').forEach((row, i) => {
        row.classList.add('step', start + i === index ? 'at' : 'other');
        row.addEventListener('click', () => go(start + i));
    });
    return element;
}

/** @param {Instance} instance */
function instanceViewer(instance) {
    const {steps, first, made, ending} = instance;
    const heading = make(
        'p', '', ending, ending && '. ',
        steps.length < made &&
            `The page has ${number(steps.length)} of its ${counted(made, 'step')}; ` +
                '--step chooses others.');
    if (!steps.length) return heading;
    const limits = {min: String(first), max: String(first + steps.length - 1)};
    const inputs =
        ['range', 'number'].map((type) => Object.assign(make('input', ''), {type, ...limits}));
    const body = make('div', 'beside');
    let shown = 0;
    /** @param {number} index */
    function go(index) {
        shown = Math.min(Math.max(Math.round(index) || 0, 0), steps.length - 1);
        for (const input of inputs) input.value = String(first + shown);
        body.replaceChildren(nearSteps(instance, shown, go), statePanels(instance, shown));
    }
    for (const input of inputs) {
        input.setAttribute('aria-label', input.type === 'range' ? 'Position' : 'Step');
        input.addEventListener(
            input.type === 'range' ? 'input' : 'change', () => go(input.valueAsNumber - first));
    }
    go(steps.length - 1);
    return make(
        'div', '', heading,
        make(
            'div', 'tools', button('Back', () => go(shown - 1)),
            button('Next', () => go(shown + 1)), ...inputs),
        body);
}

/** @param {RunData} data */
function stepsSection({result, instances}) {
    if (!instances.length) return null;
    const endings = result.endings || [];
    const choice = make(
        'select', '',
        ...instances.map((each) => make('option', '', `instance ${each.number} of ${each.name}`)));
    const viewer = make('div', 'viewer', instanceViewer(instances[0]));
    choice.setAttribute('aria-label', 'Instance');
    choice.addEventListener(
        'change', () => viewer.replaceChildren(instanceViewer(instances[choice.selectedIndex])));
    return section(
        'steps', 'Steps',
        endings.length > 0 &&
            table(
                ['Machine', 'Ended with', '#Instances', '#The first'], endings,
                (each) =>
                    [each.name, each.error || `error code ${each.error_code}`,
                     number(each.instances), String(each.first)]),
        make(
            'div', 'tools', choice,
            make('span', 'faint', '--instance N makes a page for another.')),
        viewer);
}

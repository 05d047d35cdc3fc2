// Makes elements, and words numbers. All text enters the document through `plain`.
/* exported add, baseName, bytes, button, counted, duration, growing, make, number, section, table
 */
/* exported frameText, stackList */

/** @typedef {Node|string|null|false|undefined} Child */

/**
 * Shows controls, and the marks that reverse text, as escapes.
 * @param {string} text
 */
function plain(text) {
    return text.replace(/[^\t\n\x20-\x7e\xa0-\u2027\u202f-\u2065\u206a-\uffff]/g, (mark) => {
        const code = mark.charCodeAt(0);
        return (code < 256 ? '\\x' : '\\u') + code.toString(16).padStart(2, '0');
    });
}

/**
 * @template {Element} T
 * @param {T} parent
 * @param {Child[]} children
 */
function add(parent, children) {
    for (const child of children) {
        if (child) parent.append(typeof child === 'string' ? plain(child) : child);
    }
    return parent;
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {string} classes
 * @param {...Child} children
 */
function make(tag, classes, ...children) {
    const element = document.createElement(tag);
    if (classes) element.className = classes;
    return add(element, children);
}

/**
 * @param {string} label
 * @param {() => void} act
 */
function button(label, act) {
    const element = make('button', '', label);
    element.addEventListener('click', act);
    return element;
}

/**
 * @param {string} id
 * @param {string} title
 * @param {...Child} children
 */
function section(id, title, ...children) {
    const element = make('section', '', make('h2', '', title), ...children);
    element.id = id;
    return element;
}

/**
 * Fills `parent` a batch at a time. Returns the button for the next, which hides at the end.
 * @template T
 * @param {Element} parent
 * @param {T[]} items
 * @param {(item: T, index: number) => Node} show
 */
function growing(parent, items, show, batch = 50) {
    let shown = 0;
    const more = button('', grow);
    function grow() {
        for (const end = Math.min(items.length, shown + Math.max(batch, shown)); shown < end;
             shown++)
            parent.append(show(items[shown], shown));
        more.textContent = `Show more (${number(items.length - shown)} left)`;
        more.hidden = shown === items.length;
    }
    grow();
    return more;
}

/**
 * A heading that starts with "#" is that of a column of numbers.
 * @template T
 * @param {string[]} headings
 * @param {T[]} items
 * @param {(item: T) => Child[]} cells
 */
function table(headings, items, cells) {
    const classes = headings.map((heading) => heading.startsWith('#') ? 'number' : '');
    const head = headings.map((heading, i) => make('th', classes[i], heading.replace('#', '')));
    const body = make('tbody', '');
    const more = growing(body, items, (item) => {
        return make('tr', '', ...cells(item).map((cell, i) => make('td', classes[i], cell)));
    });
    return make(
        'div', 'table', make('table', '', make('thead', '', make('tr', '', ...head)), body), more);
}

const grouping = new Intl.NumberFormat('en-US');

/** @param {number} value */
function number(value) {
    return grouping.format(value);
}

/**
 * @param {number} count
 * @param {string} noun
 */
function counted(count, noun) {
    return `${number(count)} ${noun}${count === 1 ? '' : noun.endsWith('ch') ? 'es' : 's'}`;
}

/** @param {number} count */
function bytes(count) {
    const power = Math.min(Math.floor(Math.log2(Math.max(count, 1)) / 10), 4);
    const scaled = count / 1024 ** power;
    return power ? `${+ scaled.toFixed(scaled < 10 ? 2 : 1)} ${' KMGT'[power]}iB` :
                   counted(Math.round(count), 'byte');
}

/** @param {number|null} nanoseconds */
function duration(nanoseconds, digits = 3) {
    if (nanoseconds === null) return '';
    const power = Math.min(Math.floor(Math.log10(Math.max(nanoseconds, 1)) / 3), 3);
    const scaled = +(nanoseconds / 1000 ** power).toPrecision(digits);
    return `${scaled} ${['ns', '\u00b5s', 'ms', 's'][power]}`;
}

/** @param {string} path */
function baseName(path) {
    return path.slice(path.lastIndexOf('/') + 1);
}

/** @param {Frame} frame */
function frameText(frame) {
    const place = frame.file ? `${baseName(frame.file)}:${frame.line}` :
                               `${baseName(frame.module)}+${frame.address}`;
    return frame.function ? `${frame.function}  ${place}` : place;
}

/**
 * The innermost frame, which opens to show the others.
 * @param {Frame[]} frames
 */
function stackList(frames) {
    const [first, ...rest] = frames.map(frameText);
    if (!rest.length) return make('code', '', first || 'an unknown place');
    return make(
        'details', '', make('summary', '', make('code', '', first)),
        ...rest.map((text) => make('code', 'frame', text)));
}

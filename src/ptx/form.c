/* The arithmetic of linear forms. Where in doubt it gives up the origin, since an access of unknown
 * origin is only checked more loosely, while a wrong origin is a false alarm. */
#include "ptx/form.h"

static const Form tainted = {.kind = FORM_TAINTED};

static void drop(Form *form, unsigned at) {
    form->count--;
    form->roots[at] = form->roots[form->count];
    form->signs[at] = form->signs[form->count];
}

static unsigned find(const Form *form, const PtxOrigin *root) {
    unsigned at = 0;
    while (at < form->count && form->roots[at] != root)
        at++;
    return at;
}

Form form_add(Form a, Form b, int sign) {
    if (a.kind || b.kind)
        return (Form){.kind = MAX(a.kind, b.kind)};
    for (unsigned i = 0; i < b.count; i++) {
        unsigned at = find(&a, b.roots[i]);
        if (at == FORM_TERMS ||
            (at < a.count && a.signs[at] == sign * b.signs[i] && b.roots[i]->sure))
            return tainted;
        if (at < a.count) {
            drop(&a, at);
            continue;
        }
        a.roots[a.count] = b.roots[i];
        a.signs[a.count++] = (int8_t)(sign * b.signs[i]);
    }
    return a;
}

Form form_scramble(Form form) {
    return form_narrow(form).count ? tainted : (Form){.kind = form.kind};
}

Form form_narrow(Form form) {
    for (unsigned i = form.count; i-- > 0;)
        if (!form.roots[i]->sure)
            drop(&form, i);
    return form;
}

bool form_equal(const Form *a, const Form *b) {
    if (a->kind != b->kind || a->count != b->count)
        return false;
    for (unsigned i = 0; i < a->count; i++) {
        unsigned at = find(b, a->roots[i]);
        if (at == b->count || b->signs[at] != a->signs[i])
            return false;
    }
    return true;
}

bool form_is_difference(const Form *form) {
    bool added = false;
    bool subtracted = false;
    for (unsigned i = 0; i < form->count; i++) {
        if (form->roots[i]->sure || form->roots[i]->kind == ORIGIN_MERGE)
            continue;
        added |= form->signs[i] > 0;
        subtracted |= form->signs[i] < 0;
    }
    return added && subtracted;
}

bool form_is_doubtful(const Form *form) {
    Form sure = form_narrow(*form);
    return form->kind == FORM_TAINTED || sure.count > 1 || (sure.count && sure.signs[0] < 0);
}

PtxOrigin *form_pointer(const Form *form) {
    Form sure = form_narrow(*form);
    return sure.count && !form_is_doubtful(form) ? sure.roots[0] : NULL;
}

static PtxOrigin *settled(PtxOrigin *root) {
    for (; root->same; root = root->same)
        ptx_spend(root->value->block->module, 1);
    return root;
}

/* What is added to it may be its distance to another buffer, which has passed through a merge or a
 * product and no longer shows in the form. */
static bool may_cancel(PtxOrigin *root) {
    return root->subtracted || settled(root)->subtracted;
}

static PtxOrigin *new_origin(Arena *arena, PtxOrigin model) {
    PtxOrigin *origin = arena_new(arena, PtxOrigin, 1);
    *origin = model;
    return origin;
}

PtxOrigin *form_origin(Arena *arena, const Form *form) {
    if (form->kind == FORM_HIDDEN)
        return new_origin(arena, (PtxOrigin){.kind = ORIGIN_HIDDEN});
    if (form_is_doubtful(form) || form_is_difference(form))
        return NULL;
    PtxOrigin *added[FORM_TERMS] = {form_pointer(form)};
    unsigned count = added[0] != NULL;
    if (!count)
        for (unsigned i = 0; i < form->count; i++)
            if (form->signs[i] > 0)
                added[count++] = form->roots[i];
    if (count == 1)
        return settled(added[0])->incomplete ? NULL : settled(added[0]);
    if (count != 2 || form->count != 2 || may_cancel(added[0]) || may_cancel(added[1]))
        return NULL;
    return new_origin(
        arena, (PtxOrigin){.kind = ORIGIN_CHOICE, .parts = {settled(added[0]), settled(added[1])}});
}

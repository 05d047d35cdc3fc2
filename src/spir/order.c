/* Orders a function's blocks as a warp would run them. A stretch of code falls into strongly
 * connected parts; one with a cycle is a loop, and less its head is such a stretch again. */
#include "spir/spir.h"

typedef struct Node {
    LLVMBasicBlockRef block;
    unsigned stretch;     /* that it is being ordered in */
    size_t number, reach; /* Tarjan's; the first is 0 before a visit */
    bool is_open;
    bool loops; /* it has an edge to itself */
} Node;

typedef VEC(Node *) Nodes;

typedef struct {
    Map nodes;
    unsigned stretches;
    Order order;
} Ordering;

/* The parts that one search has found, last first; each ends in its head, and then in NULL. */
typedef struct {
    Ordering *ordering;
    unsigned stretch;
    size_t visits;
    Nodes open, parts;
} Search;

static void visit(Search *search, Node *node);

/* The last edge goes first, so that in the end a branch's first side does. */
static void follow_edges(Search *search, Node *node) {
    Value branch = LLVMGetBasicBlockTerminator(node->block);
    for (unsigned i = LLVMGetNumSuccessors(branch); i-- > 0;) {
        Node *next = map_get(&search->ordering->nodes, (uintptr_t)LLVMGetSuccessor(branch, i));
        node->loops |= next == node;
        if (next->stretch != search->stretch)
            continue;
        if (!next->number)
            visit(search, next);
        if (next->is_open)
            node->reach = MIN(node->reach, next->reach);
    }
}

static void visit(Search *search, Node *node) {
    node->number = node->reach = ++search->visits;
    node->is_open = true;
    PUSH(&search->open, node);
    follow_edges(search, node);
    if (node->reach < node->number)
        return;
    while (node->is_open) {
        Node *member = search->open.items[--search->open.count];
        member->is_open = false;
        PUSH(&search->parts, member);
    }
    PUSH(&search->parts, NULL);
}

static void add_stretch(Ordering *ordering, Search *search, unsigned depth);

static void add_part(Ordering *ordering, Node **members, size_t count, unsigned depth) {
    Node *head = members[count - 1];
    bool is_loop = count > 1 || head->loops;
    size_t place = ordering->order.count;
    PUSH(&ordering->order, (Ordered){head->block, depth + is_loop, 0});
    if (!is_loop)
        return;
    Search inner = {ordering, .stretch = ++ordering->stretches};
    for (size_t i = 0; i + 1 < count; i++)
        *members[i] = (Node){members[i]->block, .stretch = inner.stretch};
    follow_edges(&inner, head);
    add_stretch(ordering, &inner, depth + 1);
    ordering->order.items[place].loop_end = ordering->order.count;
}

static void add_stretch(Ordering *ordering, Search *search, unsigned depth) {
    for (size_t end = search->parts.count; end;) {
        size_t start = --end;
        while (start && search->parts.items[start - 1])
            start--;
        add_part(ordering, search->parts.items + start, end - start, depth);
        end = start;
    }
    vec_free(&search->open);
    vec_free(&search->parts);
}

Order order_blocks(Value function) {
    Ordering ordering = {0};
    Node *nodes = calloc(LLVMCountBasicBlocks(function), sizeof *nodes), *next = nodes;
    EACH_BLOCK (block, function) {
        if (!nodes || !map_put(&ordering.nodes, (uintptr_t)block, next))
            fail("out of memory");
        (next++)->block = block;
    }
    Search search = {.ordering = &ordering};
    visit(&search, nodes);
    add_stretch(&ordering, &search, 0);
    map_free(&ordering.nodes);
    free(nodes);
    return ordering.order;
}

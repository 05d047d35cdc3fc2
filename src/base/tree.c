/* A treap whose priorities are hashes of the keys. */
#include "base/tree.h"

#include "base/hot.h"

#include <stddef.h>

static uint64_t priority(const TreeNode *node) {
    uint64_t mixed = node->key * 0x9e3779b97f4a7c15U;
    return (mixed ^ mixed >> 32) * 0xd6e8feb86659fd93U;
}

static TreeNode **toward(TreeNode *from, uint64_t key) {
    return key < from->key ? &from->left : &from->right;
}

void tree_insert(TreeNode **root, TreeNode *node) {
    uint64_t own_priority = priority(node);
    while (*root && priority(*root) > own_priority)
        root = toward(*root, node->key);
    /* The node takes this place, and what was here is split between its two sides. */
    TreeNode **left = &node->left;
    TreeNode **right = &node->right;
    for (TreeNode *rest = *root; rest; rest = *toward(rest, node->key)) {
        if (rest->key < node->key) {
            *left = rest;
            left = &rest->right;
        } else {
            *right = rest;
            right = &rest->left;
        }
    }
    *left = *right = NULL;
    *root = node;
}

void tree_remove(TreeNode **root, TreeNode *node) {
    while (*root != node)
        root = toward(*root, node->key);
    TreeNode *left = node->left;
    TreeNode *right = node->right;
    while (left && right) {
        if (priority(left) > priority(right)) {
            *root = left;
            root = &left->right;
            left = left->right;
        } else {
            *root = right;
            root = &right->left;
            right = right->left;
        }
    }
    *root = left ? left : right;
}

HOT TreeNode *tree_floor(TreeNode *root, uint64_t key) {
    TreeNode *best = NULL;
    for (; root; root = *toward(root, key))
        if (root->key <= key)
            best = root;
    return best;
}

TreeNode *tree_ceiling(TreeNode *root, uint64_t key) {
    TreeNode *best = NULL;
    for (; root && root->key != key; root = *toward(root, key))
        if (root->key > key)
            best = root;
    return root ? root : best;
}

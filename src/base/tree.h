/* An ordered set of nodes that the caller owns, with distinct keys. An empty tree is a null root.
 * Not thread-safe. */
#ifndef GPUVET_BASE_TREE_H
#define GPUVET_BASE_TREE_H

#include <stdint.h>

typedef struct TreeNode {
    uint64_t key;
    struct TreeNode *left, *right;
} TreeNode;

void tree_insert(TreeNode **root, TreeNode *node);
/* The node must be in the tree. */
void tree_remove(TreeNode **root, TreeNode *node);
/* The node with the greatest key of at most `key`, or NULL. */
TreeNode *tree_floor(TreeNode *root, uint64_t key);
/* The node with the least key of at least `key`, or NULL. */
TreeNode *tree_ceiling(TreeNode *root, uint64_t key);

#endif

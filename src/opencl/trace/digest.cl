/* The digest's kernel for OpenCL; device/digest.h goes before it. A group's size is a power of two.
 * Each group leaves one part, and the host merges those. */
__kernel void gpuvet_digest(DigestJob given, __global const unsigned char *bytes,
                            unsigned long offset, __global DigestPart *out) {
    __local DigestPart parts[DIGEST_GROUP];
    DigestJob job = given;
    unsigned thread = get_local_id(0), threads = get_local_size(0);
    parts[thread] = digest_share(&job, bytes + offset, get_group_id(0), thread, threads);
    for (unsigned rest = threads / 2; rest; rest /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (thread < rest)
            parts[thread] = digest_merge(parts[thread], parts[thread + rest]);
    }
    if (!thread)
        out[get_group_id(0)] = parts[0];
}

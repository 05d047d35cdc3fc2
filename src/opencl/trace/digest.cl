/* The digest's kernel for OpenCL; device/digest.h goes before it. A group has THREADS, a power of
 * two. Each group leaves one part, and the host merges those. */
__kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) void
gpuvet_digest(DigestJob given, __global const unsigned char *restrict bytes, unsigned long offset,
              __global DigestPart *restrict out) {
    __local DigestPart parts[THREADS];
    DigestJob job = given;
    unsigned thread = get_local_id(0);
    parts[thread] = digest_share(&job, bytes + offset, get_group_id(0), thread, THREADS);
    for (unsigned rest = THREADS / 2; rest; rest /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (thread < rest)
            parts[thread] = digest_merge(parts[thread], parts[thread + rest]);
    }
    if (!thread)
        out[get_group_id(0)] = parts[0];
}

/* Kernels with one access each that `shift` can move out of bounds, on the line marked with the
 * kernel's name. They run as one group of 64 work-items, on buffers of 64 ints. */
#define ARGUMENTS                                                                                  \
    global int *out, global int *in, constant int *table, local int *scratch, int shift
#define ID ((int)get_global_id(0))
#define SYNC barrier(CLK_LOCAL_MEM_FENCE)

constant int primes[8] = {2, 3, 5, 7, 11, 13, 17, 19};

kernel void read_past(ARGUMENTS) {
    out[ID] = in[ID + shift]; // read_past
}

kernel void read_before(ARGUMENTS) {
    out[ID] = in[ID - shift]; // read_before
}

kernel void far_write(ARGUMENTS) {
    out[ID + (ID == 7 ? (long)shift << 32 : 0)] = 1; // far_write
}

kernel void constant_argument(ARGUMENTS) {
    out[ID] = table[ID + shift]; // constant_argument
}

kernel void constant_array(ARGUMENTS) {
    out[ID] = primes[ID / 8 + (ID == 63) * shift]; // constant_array
}

kernel void local_argument(ARGUMENTS) {
    scratch[ID + shift] = ID; // local_argument
    SYNC;
    out[ID] = scratch[63 - ID / 2];
}

kernel void local_array(ARGUMENTS) {
    local int left[64], right[64];
    left[ID] = in[ID];
    right[ID] = ID;
    SYNC;
    out[ID] = left[ID + shift] + right[63 - ID]; // local_array
}

kernel void private_array(ARGUMENTS) {
    int own[8];
    for (int i = 0; i < 8; i++)
        own[i] = in[i] + ID;
    out[ID] = own[ID / 8 + (ID == 63) * shift]; // private_array
}

kernel void selected(ARGUMENTS) {
    global int *from = ID % 2 ? in : out + 1;
    scratch[ID] = from[ID + ID % 2 * shift]; // selected
    SYNC;
    out[ID] = scratch[63 - ID];
}

kernel void swapped_in_a_loop(ARGUMENTS) {
    local int other[64];
    local int *from = other, *to = scratch;
    other[ID] = ID;
    for (int round = 0; round < (table[0] & 1) + 3; round++) {
        SYNC;
        to[ID] = from[ID + (round == 1) * shift] + 1; // swapped_in_a_loop
        local int *spare = from;
        from = to;
        to = spare;
    }
    out[ID] = from[ID];
}

kernel void walked(ARGUMENTS) {
    int sum = 0;
    for (global int *p = in + ID; p < in + 64 + (ID == 63) * shift; p++)
        sum += *p; // walked
    out[ID] = sum;
}

__attribute__((noinline)) int fetch(global const int *from, int index) {
    return from[index]; // passed
}

__attribute__((noinline)) global int *middle(global int *start) {
    return start + 32;
}

kernel void passed(ARGUMENTS) {
    out[ID] = fetch(out + ID, 0) + fetch(middle(in), ID - 32 + shift);
}

__attribute__((noinline)) void fill(int *cells, int count, int value) {
    for (int i = 0; i < count; i++)
        cells[i] = value + i; // private_passed
}

kernel void private_passed(ARGUMENTS) {
    int cells[6];
    fill(cells, 6 + (ID == 63) * shift, ID);
    out[ID] = cells[ID % 6];
}

typedef struct {
    global int *data;
    int first;
} View;

int view_at(const View *view, int index) {
    return view->data[view->first + index]; // in_a_struct
}

kernel void in_a_struct(ARGUMENTS) {
    View view = {in, shift};
    out[ID] = view_at(&view, ID);
}

kernel void through_an_integer(ARGUMENTS) {
    out[ID] = *(global int *)((size_t)in + 4 * (ID + shift)); // through_an_integer
}

kernel void stored_in_a_table(ARGUMENTS) {
    global int *rows[4] = {out, in, out, in};
    scratch[ID] = rows[ID % 2 + (table[0] & 2)][ID + ID % 2 * shift]; // stored_in_a_table
    SYNC;
    out[ID] = scratch[63 - ID];
}

kernel void vector_load(ARGUMENTS) {
    int4 four = vload4(ID / 4, in + (ID == 63) * shift); // vector_load
    out[ID] = four.x + four.y + four.z + four.w;
}

kernel void vector_store(ARGUMENTS) {
    if (ID < 21)
        vstore3((int3)(ID), ID, out + 1 + shift); // vector_store
}

kernel void half_load(ARGUMENTS) {
    out[ID] = as_int(vload_half(2 * ID + 1 + shift, (global half *)in)); // half_load
}

kernel void half_store(ARGUMENTS) {
    vstore_half((float)ID, 2 * ID + 1 + shift, (global half *)out); // half_store
}

kernel void global_atomic(ARGUMENTS) {
    atomic_add(&out[ID + shift], 2); // global_atomic
}

kernel void local_atomic(ARGUMENTS) {
    scratch[ID] = 0;
    SYNC;
    atomic_inc(&scratch[ID + shift]); // local_atomic
    SYNC;
    out[ID] = scratch[ID];
}

typedef struct {
    int parts[4];
} Quad;

kernel void struct_copy(ARGUMENTS) {
    if (ID < 16)
        ((global Quad *)out)[ID] = ((global Quad *)in)[ID + shift]; // struct_copy
}

kernel void second_result(ARGUMENTS) {
    scratch[ID] = modf(ID / 4.0f, (global float *)out + ID + shift); // second_result
}

kernel void async_read(ARGUMENTS) {
    event_t copied = async_work_group_copy(scratch, in + shift, 64, 0); // async_read
    wait_group_events(1, &copied);
    out[ID] = scratch[63 - ID];
}

kernel void async_write(ARGUMENTS) {
    scratch[ID] = ID;
    SYNC;
    event_t copied =
        async_work_group_strided_copy(out + 1 + shift, scratch, 32, 2, 0); // async_write
    wait_group_events(1, &copied);
}

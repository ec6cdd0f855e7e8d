// Scenes about callbacks, threads and processes.
#include "scene.h"
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/wait.h>

static sem_t called;

static void CL_CALLBACK wake(cl_event event, cl_int status, void *data) {
    (void)data;
    // It calls OpenCL, which must not find the layer locked.
    CHECK(status | clReleaseEvent(event));
    sem_post(&called);
}

// It never flushes, but waits for a callback, and then spins on a status.
static void unflushed(void) {
    cl_event event;
    sem_init(&called, 0, 0);
    chain(add, 2, &event);
    CHECK(clSetEventCallback(event, CL_COMPLETE, wake, NULL));
    sem_wait(&called);
    chain(add, 2, &event);
    for (cl_int status = CL_QUEUED; status > CL_COMPLETE;) {
        CHECK(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
    }
    expect(y, 3);
}

static cl_kernel slow(void) {
    return kernel_of(build("kernel void slow(global uint *y, global const uint *x, uint a) {"
                           "  volatile uint n = a; while (n) n--; y[get_global_id(0)] = x[get_global_id(0)] + 1; }", NULL),
                     "slow");
}

// A marker with no list waits for all that is in a queue, here for a read.
static void marker(void) {
    cl.queue = clCreateCommandQueueWithProperties(
        cl.context, cl.device, (cl_queue_properties[]){CL_QUEUE_PROPERTIES, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0}, NULL);
    cl_event launched, marked, gate = clCreateUserEvent(cl.context, NULL);
    cl_uint first;
    cl_int status;
    apply(slow(), y, x, 20000, &launched);
    CHECK(clEnqueueReadBuffer(cl.queue, y, CL_FALSE, 0, 4, &first, 2, (cl_event[]){launched, gate}, NULL));
    CHECK(clEnqueueMarkerWithWaitList(cl.queue, 0, NULL, &marked));
    CHECK(clFlush(cl.queue));
    cl_command_queue own = cl.queue;
    cl.queue = clCreateCommandQueueWithProperties(cl.context, cl.device, NULL, NULL);
    CHECK(clWaitForEvents(1, &launched));
    expect(y, 1), usleep(50000);
    CHECK(clGetEventInfo(marked, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
    CHECK(status == CL_COMPLETE);
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    CHECK(clFinish(own));
}

static void CL_CALLBACK go_on(cl_event event, cl_int status, void *data) {
    (void)event, (void)status, (void)data;
    chain(add, 2, NULL);
    sem_post(&called);
}

// A callback gives the next launches. It may not block, and so neither may those calls.
static void continued(void) {
    cl_event read, gate = clCreateUserEvent(cl.context, NULL);
    cl_uint first;
    sem_init(&called, 0, 0);
    CHECK(clEnqueueReadBuffer(cl.queue, y, CL_FALSE, 0, 4, &first, 1, &gate, &read));
    CHECK(clSetEventCallback(read, CL_COMPLETE, go_on, NULL));
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    CHECK(clFlush(cl.queue));
    sem_wait(&called);
    expect(y, 3);
}

static pthread_mutex_t mutex = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;

static void CL_CALLBACK take_mutex(cl_event event, cl_int status, void *data) {
    (void)event, (void)status, (void)data;
    CHECK(pthread_mutex_lock(&mutex) | pthread_mutex_unlock(&mutex));
    sem_post(&called);
}

// It holds a mutex, which its callbacks need, in a call that ends their window.
static void locking(void) {
    sem_init(&called, 0, 0);
    for (int round = 0; round < 200; round++) {
        cl_event event;
        cl_mem t = buffer();
        apply(add, t, x, 1, NULL), apply(add, t, t, 1, &event);
        CHECK(clReleaseMemObject(t));
        CHECK(clSetEventCallback(event, round % 2 ? CL_SUBMITTED : CL_COMPLETE, take_mutex, NULL));
        CHECK(pthread_mutex_lock(&mutex));
        CHECK(clEnqueueMarkerWithWaitList(cl.queue, 0, NULL, NULL));
        CHECK(pthread_mutex_unlock(&mutex));
        CHECK(clFlush(cl.queue));
        sem_wait(&called);
        CHECK(clReleaseEvent(event));
    }
}

static void CL_CALLBACK dawdle(cl_event event, cl_int status, void *data) {
    (void)status, (void)data;
    sem_post(&called);
    usleep(50000);
    CHECK(clRetainEvent(event) | clReleaseEvent(event));
}

// While a callback is under way, which calls OpenCL, another thread makes calls about its event.
static void crossing(void) {
    cl_kernel first = slow();
    sem_init(&called, 0, 0);
    for (int call = 0; call < 4; call++) {
        cl_event event;
        cl_int status;
        apply(first, y, x, 5000, &event);
        CHECK(clFlush(cl.queue));
        CHECK(clSetEventCallback(event, CL_COMPLETE, dawdle, NULL));
        sem_wait(&called);
        if (call == 0) CHECK(clSetEventCallback(event, CL_COMPLETE, take_mutex, NULL)), sem_wait(&called);
        if (call == 1) CHECK(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
        if (call == 2) CHECK(clEnqueueCopyBuffer(cl.queue, x, y, 0, 0, BYTES, 1, &event, NULL));
        chain(add, 2, NULL), expect(y, 3);
    }
}

static void *play_rounds(void *is_done) {
    for (int round = 0; round < ROUNDS; round++) chain(add, 2, NULL), expect(y, 3);
    atomic_store((atomic_bool *)is_done, 1);
    return NULL;
}

// While another thread is in the layer, it forks children that release an object, as destructors do.
static void forking(void) {
    atomic_bool is_done = 0;
    pthread_t thread;
    CHECK(clRetainProgram(program));
    CHECK(pthread_create(&thread, NULL, play_rounds, &is_done));
    do {
        int status;
        if (fork() == 0) alarm(5), _exit(clReleaseProgram(program));
        wait(&status);
        CHECK(status);
        usleep(20000);
    } while (!atomic_load(&is_done));
}

int main(int argc, char **argv) {
    const Scene scenes[] = {
        SCENE(unflushed), SCENE(marker), SCENE(continued), SCENE(locking), SCENE(crossing), SCENE(forking),
    };
    return play(scenes, sizeof scenes / sizeof *scenes, argc == 2 ? argv[1] : "");
}

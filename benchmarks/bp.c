/* Online backpropagation with sigmoid neurons and a learning rate of 0.1, on the Wexp layout. */
#include <math.h>

#define MAX_LAYERS 8
#define MAX_WIDTH 128

double run_epochs(int layers, const int *S, double *wexp, const double *x, const double *t,
                  int rows, int epochs) {
    double y[MAX_LAYERS][MAX_WIDTH], delta[MAX_LAYERS][MAX_WIDTH], *w[MAX_LAYERS], sse = 0;
    const int last = layers - 1;
    w[1] = wexp;
    for (int l = 1; l < last; l++) w[l + 1] = w[l] + (S[l - 1] + 1) * S[l];

    for (int epoch = 0; epoch < epochs; epoch++) {
        sse = 0;
        for (int k = 0; k < rows; k++) {
            for (int i = 0; i < S[0]; i++) y[0][i] = x[k * S[0] + i];
            for (int l = 1; l <= last; l++) {
                const int m = S[l - 1];
                for (int j = 0; j < S[l]; j++) {
                    const double *neuron = w[l] + j * (m + 1);
                    double sum = -neuron[m];
                    for (int i = 0; i < m; i++) sum += neuron[i] * y[l - 1][i];
                    y[l][j] = 1 / (1 + exp(-sum));
                }
            }
            for (int j = 0; j < S[last]; j++) {
                const double out = y[last][j], error = t[k * S[last] + j] - out;
                sse += error * error;
                delta[last][j] = out * (1 - out) * error;
            }
            for (int l = last; l >= 1; l--) {
                const int m = S[l - 1];
                for (int i = 0; l > 1 && i < m; i++) {
                    double sum = 0;
                    for (int j = 0; j < S[l]; j++) sum += delta[l][j] * w[l][j * (m + 1) + i];
                    delta[l - 1][i] = y[l - 1][i] * (1 - y[l - 1][i]) * sum;
                }
                for (int j = 0; j < S[l]; j++) {
                    double *neuron = w[l] + j * (m + 1);
                    const double step = 0.1 * delta[l][j];
                    for (int i = 0; i < m; i++) neuron[i] += step * y[l - 1][i];
                    neuron[m] -= step;
                }
            }
        }
    }
    return sse;
}

package main

import (
	"example.com/pulumi-pendra/sdk/go/pendra"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

func main() {
	pulumi.Run(func(ctx *pulumi.Context) error {
		gpu, err := pendra.NewRentedGpu(ctx, "inference", &pendra.RentedGpuArgs{
			TierId: pulumi.String("uk_region"),
			Models: pulumi.ToStringArray([]string{"qwen3.5:4b"}),
		})
		if err != nil {
			return err
		}
		ctx.Export("workerId", gpu.WorkerId)
		return nil
	})
}
